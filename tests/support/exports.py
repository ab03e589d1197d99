"""Modules as `torch.export.save` writes them, checked against eager torch, and such files with changes."""

import copy
import io
import json
import zipfile

import torch
from torch.utils._pytree import tree_leaves

from graphmill.engine.interpreter import Interpreter
from graphmill.engine.state import expose_state
from graphmill.ops.values import from_numpy, to_numpy
from tests.support.cases import assert_same, bind_model
from tests.support.uploads import read, zipped

ANY = torch.export.Dim.AUTO
GRAPH, WEIGHTS = "archive/models/model.json", "archive/data/weights/model_weights_config.json"


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(hash((seed, *shape)) % 2**31))


class Function(torch.nn.Module):
    """Calls `function(x)`, or with any buffers `function(self, x)`."""

    def __init__(self, function, **buffers):
        super().__init__()
        self.function, self.is_method = function, bool(buffers)
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer)

    def forward(self, x):
        return self.function(self, x) if self.is_method else self.function(x)


def saved(module, *arguments, decomposed=False, **options):
    program = torch.export.export(copy.deepcopy(module), copy.deepcopy(arguments), **options)
    torch.export.save(program.run_decompositions() if decomposed else program, buffer := io.BytesIO())
    return buffer.getvalue()


def eager(module, *arguments, **keywords):
    with torch.no_grad():
        results = tree_leaves(module(*copy.deepcopy(arguments), **keywords))
    exact = {float: torch.float64}
    return [
        to_numpy(torch.as_tensor(each, dtype=exact.get(type(each))).clone()) for each in results if each is not None
    ]


def check_sequence(content, module, *requests):
    """Each request is the module's arguments. State goes from one to the next, as it does in the module."""
    model, module = read(content), copy.deepcopy(module)
    weights = {name: from_numpy(array) for name, array in model.weights.items()}
    bound, state = expose_state(bind_model(model))
    carried, count = [weights[spec.name] for spec in state.specs], len(model.program.outputs)
    for request in requests:
        arguments = request if isinstance(request, tuple) else (request,)
        results = Interpreter(bound).run([*map(torch.as_tensor, tree_leaves(arguments)), *carried])
        assert_same(list(map(to_numpy, results[:count])), eager(module, *arguments))
        carried = results[count:]
    return model


def entries_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def edited(content, change, entry=GRAPH):
    """`change` edits the entry's JSON in place."""
    entries = entries_of(content)
    change(document := json.loads(entries[entry]))
    return zipped(entries | {entry: json.dumps(document)}, zipfile.ZIP_STORED)
