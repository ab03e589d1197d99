"""Reads a Paddle model of any version."""

from msgspec.structs import replace

from graphmill.formats.paddle.lowering import Lowering
from graphmill.formats.paddle.outputs import declared_outputs, output_names
from graphmill.formats.paddle.pir import read_pir
from graphmill.formats.paddle.program_desc import read_program_desc
from graphmill.formats.paddle.pruning import Pruning
from graphmill.formats.paddle.weights import read_weights
from graphmill.formats.recognizing import is_program_desc
from graphmill.formats.upload import Upload, content_of
from graphmill.program.descs import Block, Model, Program
from graphmill.program.errors import TooLarge

MAX_GRAPH_BYTES = 256 << 20


def read(name: str, upload: Upload) -> Model:
    content = content_of(upload.files[name])
    if len(content) > MAX_GRAPH_BYTES:
        raise TooLarge(f"the Paddle graph {name!r} is larger than {MAX_GRAPH_BYTES} bytes")
    graph = read_program_desc(name, content) if is_program_desc(content) else read_pir(name, content)
    inputs, outputs = [var.name for var in graph.inputs], output_names(graph)
    pruned = Pruning(Lowering(graph, set(outputs)).blocks)
    used = {var.name for var in graph.stored if var.name in pruned.needed}.difference(inputs)
    weights = read_weights(name, upload, graph.stored, used)
    parameters = [
        replace(var, dtype=weights[var.name].dtype.name, shape=weights[var.name].shape)
        for var in graph.stored
        if var.name in used
    ]
    results, fetches = declared_outputs(graph, pruned.blocks, outputs)
    main = Block((*graph.inputs, *parameters, *results), (*pruned.blocks[0].ops, *fetches))
    opsets = dict.fromkeys(("paddle", "pd_op"), graph.version)
    return Model("paddle", Program(tuple(inputs), tuple(outputs), (main, *pruned.blocks[1:]), opsets), weights)
