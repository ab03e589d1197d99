"""Small ONNX models from text, and plans built for them in this process."""

from concurrent.futures import Future

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import torch

from graphmill.engine import plan_files
from graphmill.engine.building import build_plan
from graphmill.engine.plan_cache import PlanCache
from graphmill.engine.plan_files import Order
from graphmill.engine.plans import Plan, SharedConstants
from graphmill.engine.prepared import save_prepared
from graphmill.engine.requests import run_plan
from graphmill.program.parts import with_wire_parts
from graphmill_client.wire.tensors import from_array, to_array
from tests.support.cases import assert_same, read_onnx


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, "f4")


def onnx_text(text, opset=20, **weights):
    """A weight is an array, or the shape of seeded noise."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> model {text}')
    for seed, (name, weight) in enumerate(weights.items()):
        array = noise(*weight, seed=seed) / 4 if type(weight) is tuple else np.asarray(weight)
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


def onnx_answers(model, feed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)


def request_of(feed):
    return [from_array(name, array) for name, array in feed.items()]


def shapes_of(feed):
    return tuple(np.shape(array) for array in feed.values())


def build_here(folder):
    """A builder that is done by the time it returns."""
    build_plan(folder)
    done = Future()
    done.set_result(None)
    return done


class NoPlan(Exception):
    pass


class Prepared:
    """`model` is an ONNX proto, or what a reader makes. A feed ends with any state, and so does an answer."""

    def __init__(self, model, folder, device="cpu", switches=(), callees=None):
        self.switches = switches  # the names of the inputs whose values a plan is made for
        self.proto = model if isinstance(model, onnx.ModelProto) else None
        model = read_onnx(model) if self.proto else model
        self.folder, self.device = folder, torch.device(device)
        program = with_wire_parts(model.program)
        self.outputs = (*program.outputs, *(var.next for var in program.blocks[0].vars if var.next))
        self.signature = save_prepared(model, folder, callees)

    def sizes(self, feed):
        return shapes_of(feed) + tuple(tuple(feed[name].ravel().tolist()) for name in self.switches)

    def plan(self, feed, tier="optimized", stack=1):
        is_open = any(spec.open_dtype for spec in self.signature.inputs)
        datatypes = tuple(tensor.datatype for tensor in request_of(feed)) if is_open else ()
        order = Order(tier, str(self.device), self.sizes(feed), stack, datatypes)
        build_plan(folder := PlanCache(self.folder, self.device, 1).place(order))
        if (failure := folder / plan_files.FAILURE_FILE).exists():
            raise NoPlan(failure.read_text())
        return Plan(folder, SharedConstants(self.device))

    def run(self, plan, *feeds):
        """Each feed's arrays, or None where the plan raised its fault flag."""
        assert plan.admits(self.sizes(feeds[0]), len(feeds)), plan.desc.guards
        answers = run_plan(plan, [request_of(feed) for feed in feeds], self.outputs)
        return [answer and [to_array(tensor) for tensor in answer] for answer in answers]

    def check(self, plan, *feeds):
        """Against ONNX Runtime, one feed at a time."""
        for feed, answer in zip(feeds, self.run(plan, *feeds), strict=True):
            assert_same(answer, onnx_answers(self.proto, feed))


def ops_of(plan):
    """The names of an optimized plan's ops, in order."""
    nodes = plan_files.decode_nodes(plan.desc.nodes).graph.nodes
    return [node.target.__name__.partition(".")[0] for node in nodes if node.op == "call_function"]
