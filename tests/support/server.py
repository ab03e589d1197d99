"""A real `graphmill serve`, on free ports and a data directory of its own."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx2
import msgspec
import psutil

PATIENCE = 240  # seconds; a busy machine takes long to import torch
MODULES = {
    "front end": "graphmill.server",
    "worker": "graphmill.runtime.worker",
    "builder": "graphmill.runtime.builder",
}
SERVE = [sys.executable, "-c", "from graphmill.cli import main; main()", "serve"]


def wait_for(condition, seconds=PATIENCE):
    """Returns the first true result."""
    start = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - start
        assert waited < seconds, f"still waiting after {seconds} s"
        time.sleep(min(0.02 + waited / 10, 0.5))  # eager polling would starve a builder, whose priority is low
    return result


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Server:
    """Use it in a `with`. `arguments` go to `graphmill serve`, and `env` adds to its environment.

    `http` and `grpc` are "host:port", `url` is "http://host:port", and `client` is an HTTP client with that base.
    They are new after each start.
    """

    def __init__(self, folder, *arguments, env=None, command=SERVE):
        self.folder = Path(folder)
        self.data_dir = self.folder / "data"
        self.arguments = [str(argument) for argument in arguments]
        self.command = command
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("GRAPHMILL_")}
        defaults = {"DATA_DIR": self.data_dir, "HTTP_PORT": 0, "GRPC_PORT": 0, "DEVICE": "cpu", "FRONT_ENDS": 1}
        self.env = inherited | {f"GRAPHMILL_{name}": str(value) for name, value in defaults.items()} | (env or {})
        self.process = self.client = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            self.kill()
            print(self.log)  # pytest shows it if the test failed

    @property
    def log(self):
        """All that the server has printed since its last start."""
        return (self.folder / "server.log").read_text(errors="replace")

    def launch(self):
        """Starts it without waiting."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "server.log").open("wb") as log:
            self.process = subprocess.Popen([*self.command, *self.arguments], env=self.env, stdout=log, stderr=log)
        return self.process

    def start(self):
        def addresses():
            assert self.process.poll() is None, f"the server exited with {self.process.returncode}:\n{self.log}"
            return re.search(r"is ready: HTTP on http://(\S+), gRPC on (\S+),", self.log)

        self.launch()
        try:
            self.http, self.grpc = wait_for(addresses).groups()
        except BaseException:
            self.kill()
            raise
        self.url = f"http://{self.http}"
        self.client = httpx2.Client(base_url=self.url, timeout=PATIENCE, trust_env=False)
        return self

    def stop(self, how=signal.SIGTERM):
        """Returns its exit status."""
        if self.client:
            self.client.close()
        self.process.send_signal(how)
        return self.process.wait(PATIENCE)

    def kill(self):
        self.stop(signal.SIGKILL)

    def restart(self):
        self.stop()
        return self.start()

    def upload(self, name, model, options=None):
        """Returns the response. `model` is bytes, a path, an ONNX proto, or a dict of those by file name."""
        files = model if isinstance(model, dict) else {"model": model}
        parts = [("files", (file_name, _bytes_of(file))) for file_name, file in files.items()]
        data = {"options": msgspec.json.encode(options).decode()} if options else None
        return self.client.post(f"/v1/models/{name}", files=parts, data=data)

    def children(self, kind=None):
        """`psutil` processes: those of one kind in `MODULES`, or everything below the supervisor.

        The one "builder" is the parent that the others fork from.
        """
        found = []
        for child in psutil.Process(self.process.pid).children(recursive=kind is None):
            with contextlib.suppress(psutil.NoSuchProcess):
                if kind is None or MODULES[kind] in child.cmdline():
                    found.append(child)
        return found


def _bytes_of(file):
    if isinstance(file, Path):
        return file.read_bytes()
    return file if isinstance(file, bytes) else file.SerializeToString()
