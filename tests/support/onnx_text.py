"""Small ONNX models written in ONNX's text syntax, for what a single node cannot show."""

import dataclasses

import onnx
import onnx.parser

from tests.support.cases import Case


def parse(text, opset=23, imports=""):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}{imports}]> {text}')


@dataclasses.dataclass(frozen=True)
class Script(Case):
    """A row whose op needs other nodes around it. `text` makes out0, out1, ... from in0, in1, ..."""

    text: str = dataclasses.field(default="", kw_only=True)

    def onnx_model(self):
        model = super().onnx_model()
        del model.graph.node[:]
        model.graph.node.extend(onnx.parser.parse_graph(f"script () => () {{ {self.text} }}").node)
        return model
