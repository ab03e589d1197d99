"""The third tier: Inductor turns an optimized graph into a shared library.

Weights are inputs of the library, not part of it. It therefore takes the same packed tensors as the optimized plan,
stays small, and keeps packed convolutions when sizes are symbolic, none of which Inductor's own freezing does.
"""

import logging
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import msgspec
import torch
import torch._inductor.compile_fx
from torch import Tensor
from torch._inductor import ir, lowering, mkldnn_ir
from torch._inductor.virtualized import V
from torch.fx import GraphModule

from graphmill.engine.passes.requantizing import store_shared_values
from graphmill.engine.plan_files import content_name

# On import it warns that there is no CUDA runtime, once for each plan built on a CPU.
logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)

mkldnn = torch.ops.mkldnn
_CONVOLUTIONS = (mkldnn._convolution_pointwise.default, mkldnn._convolution_pointwise.binary)

OPTIONS: dict[str, Any] = {
    "cpp.dynamic_threads": True,  # short runs get one thread and long ones all
    "compile_threads": 1,
    "emulate_precision_casts": True,  # a cast to 16 bits must round, even inside a fused kernel
    "post_grad_custom_post_pass": store_shared_values,
    "aot_inductor.enable_line_tables": False,
    "aot_inductor.compile_wrapper_opt_level": "O0",
    "aot_inductor.embed_kernel_binary": True,
    "aot_inductor.package": True,  # lists every file made
}


def compile_graph(module: GraphModule, inputs: Sequence[Tensor], folder: Path) -> str:
    """Returns the name of the library in `folder`. Compiling may add guards to the symbols of `inputs`."""
    # Our own kernels are Python. Saying so now spares a whole compilation.
    targets = (node.target for node in module.graph.nodes)
    _refuse({str(each) for each in targets if getattr(each, "namespace", "") == "graphmill"})
    # Inductor's own lowering insists on a constant weight, which only its autotuner needs.
    lowering.register_lowering(mkldnn._linear_pointwise.default)(_lower_linear)
    lowering.register_lowering(mkldnn._convolution_pointwise.binary)(_lower_convolution_with_sum)
    with tempfile.TemporaryDirectory(dir=folder) as scratch, torch.no_grad():
        options = {name: value for name, value in OPTIONS.items() if name in torch._inductor.list_options()}
        # On a CPU its patterns would fuse oneDNN's ops again, into forms that want constant weights.
        options |= {"aot_inductor.output_path": f"{scratch}/plan.so", "pattern_matcher": not inputs[0].is_cpu}
        made = cast(list[str], torch._inductor.aot_compile(module, tuple(inputs), options=options))
        if listing := next((Path(name) for name in made if name.endswith((".wrapper.json", "plan.json"))), None):
            _refuse({each["node"]["target"] for each in msgspec.json.decode(listing.read_bytes())["nodes"]})
        library = Path(next(name for name in made if name.endswith(".so")))
        # The loader knows libraries by path, so new code must have a new name.
        name = content_name(library.read_bytes(), ".so")
        shutil.move(library, folder / name)
    return name


def _refuse(lacking: set[str]) -> None:
    if lacking:
        raise NotImplementedError(f"AOTInductor's C interface lacks {', '.join(sorted(lacking))}")


def _lower_convolution_with_sum(*arguments: Any) -> Any:
    """Adds into the other term when nothing else needs it, which spares memory traffic."""
    node: Any = V.graph.current_node
    x, other = node.args[:2]
    # A reader that is not a convolution could be a view, or be fused into a later kernel.
    spent = other is not x and all(user.target in _CONVOLUTIONS and user <= node for user in other.users)
    in_place = spent and other.target in _CONVOLUTIONS
    kind = mkldnn_ir.ConvolutionBinaryInplace if in_place else mkldnn_ir.ConvolutionBinary
    return ir.TensorBox.create(kind.create(*arguments))


def _lower_linear(*arguments: Any) -> Any:
    return ir.TensorBox.create(mkldnn_ir.LinearUnary.create(*arguments))
