"""Builds one plan: trace, optimize, stack, then save or compile. It holds the GIL for seconds, so it gets a process."""

import itertools
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import torch
from torch import Tensor
from torch.fx import GraphModule
from torch.utils._pytree import tree_leaves

from graphmill.engine import plan_files
from graphmill.engine.agreement import tolerance_of
from graphmill.engine.interpreter import Interpreter
from graphmill.engine.passes import clean_up, optimize, prepare_for_compiler
from graphmill.engine.passes.graph import Graph
from graphmill.engine.plan_files import Constant, ConvPacking, Order, PlanDesc
from graphmill.engine.prepared import open_prepared
from graphmill.engine.stacking import stack_graph
from graphmill.engine.switches import find_switches
from graphmill.engine.symbolic import Symbols, example_of, is_symbolic
from graphmill.engine.tracing import fake_inputs, trace_program
from graphmill.ops.coded import Vocabulary
from graphmill.ops.fusing import fusing
from graphmill.ops.registry import registry
from graphmill.program.descs import UNKNOWN_SIZE
from graphmill.program.signature import TensorSpec

log = logging.getLogger(__name__)

# A tenth of a busy core. With less, a saturated server would never reach the plans that relieve it.
NICENESS = 10


class Optimized(NamedTuple):
    module: GraphModule
    given: list[Tensor]  # its fake arguments: the inputs, then the constants
    constants: list[Constant]
    symbols: Symbols
    sizes: list[int]  # of the stack, then of each input, then the values of the switches
    vocabulary: Vocabulary


def preload() -> None:
    """Does the slow imports, and nothing that a fork could trip on."""
    import graphmill.engine.compiling  # noqa: F401

    registry()


def build_plan(folder: Path) -> None:
    """Reads the folder's order, and leaves either a plan or the reason why there is none."""
    torch.set_num_threads(1)
    order = msgspec.msgpack.decode((folder / plan_files.ORDER_FILE).read_bytes(), type=Order)
    bound, inputs, _ = open_prepared(folder.parents[2])
    interpreter = Interpreter(bound, torch.device(order.device))
    try:
        desc = write_plan(trace_and_optimize(interpreter, order.typed(inputs), order), order, folder)
    except (OSError, MemoryError):
        raise  # not the plan's fault, so a later try may succeed
    except Exception as error:
        log.debug("no plan for %s", order, exc_info=True)
        reason = str(error).strip().partition("\n")[0][:300] or type(error).__name__
        plan_files.write_atomically(folder / plan_files.FAILURE_FILE, reason.encode())
    else:
        plan_files.write_atomically(folder / plan_files.PLAN_FILE, msgspec.msgpack.encode(desc))


def trace_and_optimize(interpreter: Interpreter, specs: Sequence[TensorSpec], order: Order) -> Optimized:
    symbols, device = Symbols(), interpreter.device
    shapes, values = order.shapes[: len(specs)], order.shapes[len(specs) :]
    inputs = fake_inputs(symbols, specs, shapes, device)
    known = {
        at: torch.tensor(elements, dtype=inputs[at].dtype).reshape(shapes[at])
        for at, elements in zip(find_switches(interpreter.bound, specs), values, strict=False)
    }
    stack = symbols.size(order.stack)
    sizes = [stack, *(size for tensor in inputs for size in tensor.shape), *itertools.chain(*values)]
    with fusing(order.tier == "compiled"):
        graph = Graph(trace_program(interpreter, symbols, inputs, known, vocabulary := Vocabulary()), symbols)
    optimize(graph, device, len(interpreter.bound.main.outputs), order.stack, compiling=order.tier == "compiled")
    if order.tier == "compiled":
        prepare_for_compiler(graph, order.stack)
    module, constants = graph.finish()
    shared = [_as_loaded(constant, symbols) for constant in constants]
    if order.batched:
        inputs = [symbols.tensor((stack, *tensor.shape), tensor.dtype, device) for tensor in inputs]
        graph = Graph(stack_graph(module, symbols, inputs, shared), symbols)
        clean_up(graph)
        module, more = graph.finish()
        constants, shared = constants + more, shared + [_as_loaded(constant, symbols) for constant in more]
    return Optimized(module, inputs + shared, constants, symbols, sizes, vocabulary)


def _as_loaded(constant: Constant, symbols: Symbols) -> Tensor:
    """Compiled code assumes the strides that it was shown, and constants are loaded contiguous."""
    value = constant.value
    is_channels_last = isinstance(constant.packing, ConvPacking)
    return symbols.like(value) if is_channels_last else symbols.tensor(value.shape, value.dtype, value.device)


def write_plan(plan: Optimized, order: Order, folder: Path) -> PlanDesc:
    results = len(plan.module.graph.output_node().args[0])  # type: ignore[arg-type]
    computes = any(node.op == "call_function" for node in plan.module.graph.nodes)
    nodes, library = b"", ""
    if order.tier == "compiled":
        from graphmill.engine.compiling import compile_graph

        library = compile_graph(plan.module, plan.given, folder)
    else:
        nodes = plan_files.encode_nodes(plan.module)
    shown = iter([UNKNOWN_SIZE if is_symbolic(size) else example_of(size) for size in plan.sizes[1:]])
    shapes = tuple(tuple(next(shown) for _ in shape) for shape in order.shapes[: len(plan.given) - len(plan.constants)])
    constants = [plan_files.save_constant(constant, folder) for constant in plan.constants]
    guards, words = plan.symbols.guards(plan.sizes), list(plan.vocabulary.codes)
    tolerance = tolerance_of(tree_leaves([node.meta.get("val") for node in plan.module.graph.nodes]) + plan.given)
    return PlanDesc(
        guards, shapes, constants, results, computes, tolerance, nodes, library, words, plan.vocabulary.outputs
    )
