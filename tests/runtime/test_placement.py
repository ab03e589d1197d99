import pytest

from tests.support.server import Server
from tests.support.workloads import FOREVER, add, adder, count, counter, in_background, wait_until_busy


def devices_of(server, name):
    return {each["device"] for each in server.client.get(f"/v1/models/{name}/executors").json()["executors"]}


def test_an_upload_may_name_only_assigned_devices(server):
    response = server.upload("runtime-elsewhere", adder(1), {"devices": ["cuda:7"]})
    assert response.status_code == 400
    assert "['cpu']" in response.json()["error"]
    assert "cuda:7" in response.json()["error"]


def test_requests_go_to_the_device_that_is_less_busy(tmp_path):
    with Server(tmp_path, "--device", "cpu:0,cpu:1", "--drain-seconds", 0) as server:
        server.upload("counter", counter(), {"devices": ["cpu:0", "cpu:1"]}).raise_for_status()
        endless = in_background(count, server, "counter", FOREVER)
        wait_until_busy(min(server.children("worker"), key=lambda worker: (worker.create_time(), worker.pid)))
        assert [count(server, "counter", 3) for _ in range(3)] == [3] * 3
        assert not endless.done()


@pytest.mark.gpu
def test_auto_serves_on_a_gpu(tmp_path):
    with Server(tmp_path, "--device", "auto") as server:
        server.upload("adder", adder(1)).raise_for_status()
        assert add(server, "adder", 1) == 2
        assert all(device.startswith("cuda:") for device in devices_of(server, "adder"))


@pytest.mark.gpu
def test_an_upload_chooses_between_cpu_and_gpu_and_keeps_its_choice(tmp_path):
    with Server(tmp_path, "--device", "cpu,cuda:0") as server:
        for name, devices in [("host", ["cpu"]), ("card", ["cuda"]), ("both", ["cpu", "cuda:0"])]:
            server.upload(name, adder(1), {"devices": devices}).raise_for_status()
        server.restart()
        assert [add(server, name, 1) for name in ("host", "card", "both")] == [2, 2, 2]
        placed = [devices_of(server, name) for name in ("host", "card", "both")]
        assert placed == [{"cpu"}, {"cuda:0"}, {"cpu", "cuda:0"}]
