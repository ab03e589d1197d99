"""Times how soon a server answers: after it starts, after an upload, and after a restart with a compiled plan.

Run it as `python -m bench.startup [MODEL]`, on a machine that is otherwise idle.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator

from bench.engine import climb
from bench.models import MODELS
from bench.models.sources import Feed, PublicModel
from graphmill_client.client import Client
from tests.support.server import Server

CHUNK_BYTES = 1 << 20


def seconds_after_upload(server: Server, model: PublicModel, feed: Feed) -> float:
    """From the upload's last byte to the first answer."""
    sent = []

    def chunks() -> Iterator[bytes]:
        with model.path().open("rb") as file:
            yield from iter(lambda: file.read(CHUNK_BYTES), b"")
        sent.append(time.perf_counter())

    with Client(server.url) as client:
        server.client.post(f"/v1/models/{model.name}", content=chunks()).raise_for_status()
        client.infer(model.name, feed)
    return time.perf_counter() - sent[0]


def seconds_after_restart(server: Server, model: PublicModel, feed: Feed) -> tuple[float, str]:
    """From the command to the first answer, and the tier that gave it."""
    server.stop()
    start = time.perf_counter()
    with Client(server.start().url) as client:
        client.infer(model.name, feed)
        seconds = time.perf_counter() - start
        [tier] = {each.tier for each in client.executors(model.name).executors if each.runs}
    assert "graphmill_builds_total{" not in server.client.get("/metrics").text
    return seconds, tier


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="minilm", choices=MODELS, help="one that is a single file")
    model = MODELS[parser.parse_args().model]
    feed, _ = next(iter(model.feeds.values())), model.path()
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server, Client(server.url) as client:
        rows = {"first answer, after the upload's last byte": f"{seconds_after_upload(server, model, feed):.2f} s"}
        start = time.perf_counter()
        climb(lambda feed: client.infer(model.name, feed), feed, lambda: client.executors(model.name).building)
        rows["compiled, after that"] = f"{time.perf_counter() - start:.0f} s"
        rows["a front end's resident memory"] = f"{server.children('front end')[0].memory_info().rss >> 20} MiB"
        rows["first answer, after a restart"] = "{:.1f} s, {}".format(*seconds_after_restart(server, model, feed))
    print(f"| {model.name} | |\n|---|---|", *(f"| {what} | {figure} |" for what, figure in rows.items()), sep="\n")


if __name__ == "__main__":
    main()
