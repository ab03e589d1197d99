"""One server, with small limits, whose processes are killed and overloaded."""

import pytest

from tests.support.server import Server, is_running, wait_for
from tests.support.workloads import (
    FOREVER,
    add,
    adder,
    count,
    counter,
    has_torch,
    in_background,
    load_on,
    patched_serve,
    restarted,
    wait_until_busy,
)

MOST_QUEUED = 8


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    command = patched_serve("import graphmill.runtime.programs as p; p.MOST_PROGRAMS = 2")
    limits = ["--max-queued-requests", MOST_QUEUED, "--stuck-seconds", 8]
    with Server(tmp_path_factory.mktemp("faults"), *limits, command=command) as running:
        running.upload("adder", adder(5)).raise_for_status()
        running.upload("counter", counter()).raise_for_status()
        yield running


def requests_counted(server):
    statistics = server.client.get("/v2/models/adder/stats").json()
    return statistics["model_stats"][0]["inference_stats"]["success"]["count"]


def test_only_workers_and_builders_import_torch(server):
    assert add(server, "adder", 1) == 6
    server.client.get("/v1/ops").raise_for_status()
    (front_end,), (worker,) = server.children("front end"), server.children("worker")
    assert [has_torch(each) for each in (front_end.parent(), front_end, worker)] == [False, False, True]


def test_a_long_run_holds_up_no_short_one(server):
    long = in_background(count, server, "counter", FOREVER, 3)
    wait_until_busy(server.children("worker")[0], 0.2)
    assert add(server, "adder", 1) == 6
    assert not long.done()
    assert "deadline" in long.result().json()["error"]


def test_a_full_queue_refuses_and_leaves_other_models_alone(server):
    calls = [in_background(count, server, "counter", FOREVER, 3) for _ in range(MOST_QUEUED + 4)]
    refusal = wait_for(lambda: [call for call in calls if call.done()])[0].result()
    assert "--max-queued-requests" in refusal.json()["error"]
    assert add(server, "adder", 1) == 6
    errors = [call.result().json()["error"] for call in calls]
    assert [sum(words in error for error in errors) for words in ("is full", "deadline")] == [4, MOST_QUEUED]
    wait_for(lambda: count(server, "counter", 3) == 3)


def test_a_request_that_is_caught_twice_fails_and_its_neighbours_do_not(server):
    (worker,) = server.children("worker")
    poison = in_background(count, server, "counter", FOREVER)
    wait_until_busy(worker)
    neighbour = in_background(count, server, "counter", 7)
    with load_on(server, "adder", 5):
        worker.kill()
        worker = restarted(server, "worker", worker)
    wait_until_busy(worker)
    assert neighbour.result() == 7
    assert not poison.done()
    worker.kill()
    assert poison.result().status_code == 500
    assert "crashed twice" in poison.result().json()["error"]


def test_a_killed_front_end_is_replaced_and_its_counts_are_kept(server):
    with load_on(server, "adder", 5, connections_may_break=True):
        before = requests_counted(server)
        (front_end,) = server.children("front end")
        front_end.kill()
        restarted(server, "front end", front_end)
    assert requests_counted(server) > before


def test_an_upload_waits_out_a_killed_builder(server):
    with load_on(server, "adder", 5):
        server.children("builder")[0].kill()
        assert server.upload("late", adder(7)).status_code == 201
    assert add(server, "late", 1) == 8


def test_a_stuck_worker_is_replaced_and_no_request_is_lost(server):
    with load_on(server, "adder", 5):
        (worker,) = server.children("worker")
        worker.suspend()
        assert "deadline" in count(server, "counter", 1, timeout=0.1).json()["error"]
        wait_for(lambda: not is_running(worker))
        wait_for(lambda: server.client.get("/v2/health/ready").status_code != 200)
    wait_for(lambda: server.client.get("/v2/health/ready").status_code == 200)


def test_posted_programs_are_prepared_once_and_evicted(server):
    def run(factor):
        block = {
            "vars": [{"name": "x", "dtype": "float32", "shape": [1]}, {"name": "y", "dtype": "float32", "shape": [1]}],
            "ops": [{"type": "scale", "inputs": ["x"], "outputs": ["y"], "attrs": {"scale": factor}}],
        }
        program = {"inputs": ["x"], "outputs": ["y"], "blocks": [block]}
        inputs = [{"name": "x", "datatype": "FP32", "shape": [1], "data": [2]}]
        response = server.client.post("/v1/run", json={"program": program, "inputs": inputs})
        assert response.json().get("outputs"), response.text
        return response.json()["outputs"][0]["data"]

    def folders():
        return {(path.name, path.stat().st_ino) for path in (server.data_dir / "scratch/programs").iterdir()}

    assert [call.result() for call in [in_background(run, 3) for _ in range(4)]] == [[6]] * 4
    (first,) = folders()
    assert [run(4), run(3), run(5), run(3), run(6)] == [[8], [6], [10], [6], [12]]
    wait_for(lambda: len(folders()) == 2)
    assert first in folders()
    assert run(4) == [8]
    assert not any(model["name"] == "" for model in server.client.post("/v2/repository/index").json())
