"""Starting, stopping, and starting again."""

import shutil
import signal

import psutil
import pytest

from tests.support.server import Server, is_running, wait_for
from tests.support.workloads import (
    FOREVER,
    add,
    adder,
    count,
    counter,
    in_background,
    is_loaded,
    large_adder,
    mapped_by_workers,
    wait_until_busy,
)


def refusal(server):
    assert server.launch().wait(120) == 1
    assert "Traceback" not in server.log
    return server.log


def test_models_survive_kill_9_and_a_damaged_cache(tmp_path):
    (tmp_path / "by-path.onnx").write_bytes(adder(9).SerializeToString())
    with Server(tmp_path, tmp_path / "by-path.onnx") as server:
        for name, amount in [("kept", 1), ("kept", 2), ("flipped", 1234), ("asleep", 4), ("kept", 3)]:
            server.upload(name, adder(amount)).raise_for_status()
        server.client.delete("/v1/models/kept?version=3").raise_for_status()
        server.client.post("/v2/repository/models/asleep/unload").raise_for_status()
        server.upload("last", adder(5)).raise_for_status()
        children = server.children()
        server.children("worker")[0].suspend()
        server.kill()
        wait_for(lambda: not any(map(is_running, children)))

        stored = adder(1234).graph.initializer[0].raw_data
        for weights in server.data_dir.glob("cache/*/weights.bin"):
            if stored in weights.read_bytes():
                weights.write_bytes(weights.read_bytes().replace(stored, bytes(4)))
                stored = b"no other"
            else:
                shutil.rmtree(weights.parent)
        assert stored == b"no other"

        server.start()
        assert [add(server, name, 0) for name in ("kept", "flipped", "last", "by-path")] == [2, 1234, 5, 9]
        assert add(server, "kept", 0, version=1) == 1
        assert add(server, "kept", 0, version=3).status_code == 404
        assert add(server, "by-path", 0, version=2).status_code == 404
        assert "unloaded" in add(server, "asleep", 0).json()["error"]
        assert int(server.upload("kept", adder(6)).json()["version"]) == 4
        server.client.post("/v2/repository/models/asleep/load").raise_for_status()
        assert add(server, "asleep", 0) == 4

        assert server.upload("broken", b"no model").status_code == 400
        for name in ("kept", "flipped", "last", "by-path", "asleep"):
            server.client.delete(f"/v1/models/{name}").raise_for_status()
        assert [*server.data_dir.glob("cache/*"), *server.data_dir.glob("blobs/*")] == []
        wait_for(lambda: "/cache/" not in str(server.children("worker")[0].memory_maps()))
        assert server.stop(signal.SIGINT) == 0


def test_sigterm_finishes_what_was_accepted(tmp_path):
    with Server(tmp_path, "--max-run-seconds", 3, "--front-ends", 2) as server:
        server.upload("counter", counter()).raise_for_status()
        children, (worker,) = server.children(), server.children("worker")
        endless = in_background(count, server, "counter", FOREVER)
        wait_until_busy(worker, 0.2)
        queued = in_background(count, server, "counter", 7)
        wait_until_busy(worker, 0.3)
        for process in (psutil.Process(server.process.pid), worker):  # as a service manager does
            process.terminate()
        assert "--max-run-seconds" in endless.result().json()["error"]
        assert queued.result() == 7
        assert server.process.wait(120) == 0
        assert not any(map(is_running, children))


def test_a_data_directory_and_its_ports_have_one_server(server, tmp_path):
    assert "another server" in refusal(Server(tmp_path, "--data-dir", server.data_dir))
    for flag, address in [("--http-port", server.http), ("--grpc-port", server.grpc)]:
        log = refusal(Server(tmp_path, flag, address.rpartition(":")[2]))
        assert address in log
        assert flag in log
    assert server.client.get("/v2/health/ready").status_code == 200


@pytest.mark.parametrize("folder", ["cache", "scratch"])
def test_a_start_never_empties_someone_elses_folder(tmp_path, folder):
    (thesis := tmp_path / folder / "thesis").mkdir(parents=True)
    assert "is not graphmill's" in refusal(Server(tmp_path, "--data-dir", tmp_path))
    assert (thesis.exists(), (tmp_path / "lock").exists()) == (True, False)


@pytest.mark.parametrize(
    ("arguments", "variables", "words"),
    [
        (["--device", "tpu"], {}, "'tpu'"),
        (["--device", "cuda:999"], {}, "no cuda:999"),
        ([], {"GRAPHMILL_MAX_UPLOAD_BYTES": "plenty"}, "--max-upload-bytes"),
        (["--max-run-seconds", "inf"], {}, "--max-run-seconds"),
        (["--database-url", "nonsense"], {}, "cannot open the database"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, arguments, variables, words):
    assert words in refusal(Server(tmp_path, *arguments, env=variables))


def test_concurrent_uploads_get_versions_of_their_own_and_share_content(server):
    uploads = [in_background(server.upload, "runtime-race", adder(500 + number % 3)) for number in range(6)]
    versions = [int(upload.result().json()["version"]) for upload in uploads]
    assert sorted(versions) == [1, 2, 3, 4, 5, 6]
    assert [add(server, "runtime-race", 0, version) for version in versions] == [500, 501, 502] * 2
    server.client.delete(f"/v1/models/runtime-race?version={versions[0]}").raise_for_status()
    assert add(server, "runtime-race", 0, versions[3]) == 500


def test_a_replaced_version_leaves_memory_unless_it_is_asked_for(server):
    name = "runtime-replaced"

    def upload(amount):
        content = server.upload(name, large_adder(amount)).json()["content"]
        assert (add(server, name, 0), mapped_by_workers(server, content)) == (amount, True)
        return content

    first, _ = upload(701), upload(702)
    wait_for(lambda: not mapped_by_workers(server, first))
    assert add(server, name, 0, version=1) == 701
    third, _ = upload(703), upload(704)
    wait_for(lambda: not mapped_by_workers(server, third))
    assert [is_loaded(server, name, version) for version in (1, 2, 3)] == [True, False, False]
