"""A full disk or memory is neither the upload's fault nor a 500. Every write to /dev/full fails as on a full disk."""

import asyncio
from pathlib import Path
from types import SimpleNamespace

import pytest

from graphmill.engine.weight_files import WEIGHTS_FILE
from graphmill.program.errors import TooLarge, Unavailable
from graphmill.runtime import builder
from graphmill.runtime.messages import ReadUpload
from graphmill.runtime.rpc import Failure
from graphmill.server.errors import as_public
from graphmill.server.uploads import Upload
from graphmill.settings import Settings
from tests.server.models import parse, tensor
from tests.support.workloads import adder


@pytest.mark.parametrize(("more", "kind"), [(1 << 18, Unavailable), (1 << 21, TooLarge)])
def test_a_full_disk_while_an_upload_arrives(tmp_path, monkeypatch, more, kind):
    runtime = SimpleNamespace(scratch=tmp_path, settings=Settings(max_upload_bytes=1 << 20))

    async def send():
        async with Upload(runtime, "m") as upload:
            for size in 1, more:
                await upload.in_thread(upload.write, bytes(size))

    with Path("/dev/full").open("wb") as full, monkeypatch.context() as patch:
        patch.setattr(Path, "open", lambda *_: full)
        with pytest.raises((OSError, TooLarge)) as caught:
            asyncio.run(send())
    assert type(as_public(caught.value)) is kind
    assert not list(tmp_path.iterdir())


def test_a_full_disk_while_weights_are_saved(tmp_path, monkeypatch):
    monkeypatch.setattr("torch.set_num_threads", lambda _: None)
    (model := tmp_path / "model").write_bytes(adder(1).SerializeToString())
    (tmp_path / WEIGHTS_FILE).symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space") as caught:
        builder._perform(ReadUpload({"model": str(model)}, str(tmp_path), str(tmp_path)))
    assert Failure.of(caught.value) == Failure("Unavailable", "the server's disk is full")


def test_an_output_that_no_memory_could_hold(front):
    front.upload("front-expand", parse("g (float[1] x, int64[1] size) => (float[N] y) { y = Expand(x, size) }"))
    inputs = [tensor("x", [1]), tensor("size", [2**50], "INT64")]
    reply = front.client.post("/v2/models/front-expand/infer", json={"inputs": inputs})
    assert (reply.status_code, "out of memory" in reply.json()["error"]) == (429, True)
