import http.server
import json
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import onnx
import psutil
import pytest

from tests.support.cli import PROGRAM
from tests.support.onnx_text import parse


@pytest.fixture
def program():
    Path("program.json").write_text(json.dumps(PROGRAM))
    return "program.json"


def test_a_model_is_pushed_listed_described_and_deleted(cli, program):
    assert "cli-life version 1 (program) is serving on cpu" in cli.text("push", "cli-life", program)
    assert cli.json("push", "cli-life", program, "--device", "cpu")["version"] == 2
    assert ["cli-life", "2", "program", "cpu", "loaded"] in [row[:5] for row in cli.rows("models")]
    assert "cli-life" in [model["name"] for model in cli.json("models")["models"]]

    cli.text("infer", "cli-life", "x=[[1,2]]", "--version", 1)
    described = cli.json("models", "cli-life", "--version", 1)
    assert (described["version"], described["versions"]) == (1, [1, 2])
    assert described["inputs"] == [{"name": "x", "datatype": "FP32", "shape": [-1, 2]}]
    assert sum(executor["runs"] for executor in described["executors"]) >= 1
    assert ["cpu", "interpreted"] in [row[:2] for row in cli.rows("models", "cli-life")]

    assert cli.json("models", "cli-life", "--delete", "--version", 1) == {"name": "cli-life", "deleted": [1]}
    assert cli.text("models", "cli-life", "--delete") == "deleted cli-life version 2\n"
    assert "`graphmill models` lists" in cli.error("models", "cli-life")


def test_push_streams_the_weights_that_lie_beside_a_model(cli):
    model = parse("pick (int64[N] index) => (float[N] y) { y = Gather(table, index) }")
    table = np.arange(1 << 23, dtype=np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    onnx.save(model, "pick.onnx", save_as_external_data=True, location="poids é.bin")
    cli.text("models")  # so that imports are not counted
    tracemalloc.start()
    try:
        cli.text("push", "cli-streamed", "pick.onnx")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < table.nbytes / 2
    assert cli.json("infer", "cli-streamed", "index=[5,-1]")["outputs"][0]["data"] == [5, table[-1]]
    cli.text("models", "cli-streamed", "--delete")


def test_push_sends_more_files_than_it_may_open(server, program):
    for number in range(100):
        Path(f"note-{number}.txt").write_text("a note")
    command = [sys.executable, "-c", "from graphmill.cli import main; main()", "push", "cli-many", "."]
    process = psutil.Popen([*command, "--url", server.http], stdout=subprocess.DEVNULL)
    process.rlimit(psutil.RLIMIT_NOFILE, (32, 32))
    assert process.wait() == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["push", "cli-bad", "missing.onnx"], "no file or folder is at 'missing.onnx'"),
        (["push", "cli-bad", "empty"], "there are no files in 'empty'"),
        (["push", "cli-bad", "page.onnx"], "is an HTML page"),
        (["push", "cli-bad", "program.json", "--device", "cuda:7"], "cuda:7"),
        (["push", "a b?c", "program.json"], "model name 'a b?c': expected"),
        (["models", "--delete"], "needs a model's name"),
        (["models", "a/executors"], "expected a model's name"),
        (["models", "..", "--delete"], "expected a model's name"),
        (["infer", "cli-absent", "x=1"], "`graphmill push` adds a model"),
    ],
)
def test_a_mistake_is_explained(cli, program, arguments, message):
    Path("empty").mkdir()
    Path("page.onnx").write_text("<html>Not found</html>")
    assert message in cli.error(*arguments)


def test_no_server_is_explained_without_showing_a_password(offline):
    message = offline.error("models", "--url", offline.env["GRAPHMILL_URL"].replace("//", "//ann:secret@"))
    assert "start a server with `graphmill serve`" in message
    assert "secret" not in message


@pytest.mark.parametrize("url", ["ftp://127.0.0.1", "http://", "127.0.0.1:port", "127.0.0.1:99999"])
def test_a_bad_url_is_explained(offline, url):
    assert "expected a URL such as" in offline.error("models", "--url", url)


def test_something_else_at_the_url_is_explained(cli, server):
    assert "give its HTTP address" in cli.error("models", "--url", server.grpc)
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as other:
        threading.Thread(target=other.handle_request, daemon=True).start()
        message = cli.error("models", "--url", f"127.0.0.1:{other.server_port}")
    assert "does not answer as graphmill does (HTTP 501)" in message


def test_names_from_an_upload_stay_text(cli):
    name = "[/red][link=x]:smile:\x1b[2J\x9b\u202e\n"
    shown = r"[/red][link=x]:smile:\x1b[2J\x9b\u202e\n"
    program = json.loads(json.dumps(PROGRAM).replace('"y"', json.dumps(name)))
    Path("odd.json").write_text(json.dumps(program))
    commands = [("push", "cli-odd", "odd.json"), ("models", "cli-odd"), ("infer", "cli-odd", "x=[[1,2]]")]
    for command in [*commands, ("inspect", "odd.json")]:
        assert shown in cli.text(*command)
        as_json = cli.text(*command, "--json")
        assert as_json.strip().isprintable()
        assert json.loads(as_json)["outputs"][0]["name"] == name

    program["blocks"][0]["ops"][0]["type"] = name
    Path("odd.json").write_text(json.dumps(program))
    assert cli.error("push", "cli-odd", "odd.json").removesuffix("\n").isprintable()


@pytest.mark.parametrize("command", [[], ["serve"], ["push"], ["inspect"], ["infer"], ["models"]], ids=str)
def test_help_imports_nothing_heavy(command):
    script = "import sys, atexit; atexit.register(lambda: print(*sys.modules)); from graphmill.cli import main; main()"
    printed = subprocess.check_output([sys.executable, "-c", script, *command, "--help"], text=True)
    assert "Usage" in printed
    heavy = {"torch", "numpy", "onnx", "grpc", "httpx2", "fastapi", "sqlalchemy"}
    assert not heavy & set(printed.splitlines()[-1].split())
