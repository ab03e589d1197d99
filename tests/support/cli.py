"""Runs `graphmill` commands in this process."""

import json

from typer.testing import CliRunner

from graphmill.cli import app

# y = x @ [[1, 2], [3, 4]]
PROGRAM = {
    "inputs": ["x"],
    "outputs": ["y"],
    "blocks": [
        {
            "vars": [
                {"name": "x", "dtype": "float32", "shape": [-1, 2]},
                {"name": "w", "dtype": "float32", "shape": [2, 2], "data": [[1, 2], [3, 4]]},
            ],
            "ops": [{"type": "matmul", "inputs": ["x", "w"], "outputs": ["y"]}],
        }
    ],
}


class Cli:
    """An exception that would reach the user as a traceback fails the test."""

    def __init__(self, url):
        self.env = {"GRAPHMILL_URL": url, "NO_PROXY": "*", "no_proxy": "*"}

    def run(self, *arguments, stdin=None):
        return CliRunner().invoke(app, list(map(str, arguments)), stdin, self.env, catch_exceptions=False)

    def text(self, *arguments, stdin=None):
        result = self.run(*arguments, stdin=stdin)
        assert result.exit_code == 0, result.output
        return result.stdout

    def rows(self, *arguments):
        return [line.split() for line in self.text(*arguments).splitlines()]

    def json(self, *arguments, stdin=None):
        return json.loads(self.text(*arguments, "--json", stdin=stdin))

    def error(self, *arguments):
        result = self.run(*arguments)
        assert (result.exit_code, result.stdout) == (1, "")
        return result.stderr
