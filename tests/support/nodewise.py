"""Checks a model one node at a time, each on the inputs that it had in ONNX Runtime.

Quantized models magnify a last bit into a few percent of their result, which would hide a small fault.
"""

import numpy as np
import onnx
import torch

from graphmill.engine.interpreter import HOST, Interpreter, Run
from graphmill.ops.values import from_numpy, to_numpy
from tests.support.cases import bind_model, read_onnx
from tests.support.tiers import onnx_answers


def worst_errors(proto, feed):
    """By op: for floats, the largest error over the largest value; for integers, the mean error in steps."""
    bound = bind_model(read_onnx(proto))
    exposed = onnx.ModelProto()
    exposed.CopyFrom(proto)
    constants = {node.output[0] for node in proto.graph.node if node.op_type == "Constant"}
    names = [name for node in proto.graph.node for name in node.output if name and name not in constants]
    exposed.graph.ClearField("output")
    exposed.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    theirs, worst = dict(zip(names, onnx_answers(exposed, feed), strict=True)), {}

    class Corrected(Run):
        def step(self, step):
            super().step(step)
            for register in step.outputs:
                if register is not None and (ours := self.registers[register]) is not None:
                    expected = theirs[bound.names[register]]
                    worst[step.op.type] = max(worst.get(step.op.type, 0), _error(to_numpy(ours), expected))
                    self.registers[register] = from_numpy(expected)

    with torch.no_grad():
        inputs = [from_numpy(feed[name]) for name in bound.program.inputs]
        Corrected(bound, Interpreter(bound).registers, HOST, np.inf).block(bound.main, inputs)
    return worst


def _error(ours, theirs):
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    differ = (ours != theirs) & ((ours == ours) | (theirs == theirs))
    gaps = abs(ours[differ].astype("f8") - theirs[differ])
    if not gaps.size:
        return 0
    return float(gaps.max() / np.nanmax(abs(theirs)) if theirs.dtype.kind == "f" else gaps.sum() / ours.size)
