"""A named pipe stands in for a file that takes for ever to read."""

import asyncio
import os
import subprocess
import sys
import threading

import psutil
import pytest

from graphmill.program.errors import InvalidModel, TooLarge
from graphmill.runtime.builders import Builders
from graphmill.runtime.messages import BuildPlan, ReadUpload
from graphmill.settings import Settings
from tests.support.server import is_running, wait_for
from tests.support.workloads import adder


class Bench:
    def __init__(self, folder):
        self.folder, self.loop = folder, asyncio.new_event_loop()
        self.builders = Builders(Settings(max_builder_bytes="96MiB", max_read_seconds=60))
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        others = psutil.Process().children()
        self.life = self.start(self.builders.keep_alive())
        self.start(self.builders.started.wait()).result()
        (self.parent,) = [each for each in psutil.Process().children() if each not in others]

    def start(self, work):
        return asyncio.run_coroutine_threadsafe(work, self.loop)

    def read(self, path):
        return self.start(self.builders.read(ReadUpload({"model": str(path)}, str(self.folder), str(self.folder))))

    def read_for_ever(self):
        wait_for(lambda: not self.parent.children())
        return self.read(self.folder / "pipe"), wait_for(self.parent.children)[0]


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("builders"))
    os.mkfifo(bench.folder / "pipe")
    (bench.folder / "adder").write_bytes(adder(1).SerializeToString())
    yield bench
    bench.life.cancel()
    wait_for(lambda: not is_running(bench.parent))


def test_a_slow_read_holds_up_no_other_and_cancelling_kills_it(bench):
    slow, process = bench.read_for_ever()
    assert bench.read(bench.folder / "adder").result().format == "onnx"
    assert is_running(process)
    slow.cancel()
    wait_for(lambda: not is_running(process))


def test_a_reader_that_crashes_is_the_uploads_fault(bench):
    reading, process = bench.read_for_ever()
    with (bench.folder / "pipe").open("wb"):  # returns once the reader has opened it
        process.kill()
    with pytest.raises(InvalidModel, match="crashed"):
        reading.result()


def test_a_reader_has_a_time_limit(bench, monkeypatch):
    monkeypatch.setattr(bench.builders, "_settings", Settings(max_read_seconds=0.2))
    with pytest.raises(InvalidModel, match="--max-read-seconds"):
        bench.read(bench.folder / "pipe").result()
    wait_for(lambda: not bench.parent.children())


def test_a_reader_has_a_memory_cap(bench):
    model = adder(1)
    model.graph.initializer[0].raw_data = bytes(100 << 20)
    model.graph.initializer[0].dims[0] = 25 << 20
    (bench.folder / "large").write_bytes(model.SerializeToString())
    with pytest.raises((TooLarge, InvalidModel), match="memory"):
        bench.read(bench.folder / "large").result()
    (bench.folder / "large").unlink()


def test_a_read_does_not_wait_for_builds(bench, monkeypatch):
    monkeypatch.setattr(bench.builders, "_building", asyncio.Semaphore(0))
    queued = bench.start(bench.builders.build(BuildPlan(str(bench.folder))))
    assert bench.read(bench.folder / "adder").result().format == "onnx"
    assert queued.cancel()


def test_a_lifeline_ends_a_whole_group_when_its_owner_is_killed():
    owner = """if True:
        import subprocess
        from graphmill.runtime.child import Lifeline, tie
        line = Lifeline()
        shell = subprocess.Popen(["sh", "-c", "sleep 600 & sleep 600"], pass_fds=[line.fd], process_group=0)
        tie(line.fd, shell.pid)
        print(flush=True)
        shell.wait()"""
    with subprocess.Popen([sys.executable, "-c", owner], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        wait_for(lambda: len(psutil.Process(process.pid).children(recursive=True)) >= 2)
        group = psutil.Process(process.pid).children(recursive=True)
        group[0].suspend()
        process.kill()
    wait_for(lambda: not any(map(is_running, group)))
