"""Converts a node that calls an op. Whether the op is allowed is for the binder to say."""

from typing import Any

from graphmill.formats.pt2 import aliasing, dtypes, formulas, views
from graphmill.formats.pt2.aliasing import Tensor
from graphmill.formats.pt2.frames import Frame, Result, as_number, name_of, results_of
from graphmill.formats.pt2.schema import STRIDED, NamedArgument, Node, TensorMeta
from graphmill.formats.pt2.writing import Inputs, Number
from graphmill.program.errors import InvalidModel

MAX_FORMULA = 200  # items; a longer one gets a variable, since formulas that use each other twice would double


def compute(frame: Frame, node: Node) -> None:
    """A node on Python numbers."""
    if len(node.inputs) > 3:
        raise InvalidModel(f"expected at most 3 operands, got {len(node.inputs)}")
    operands = [as_number(frame.value(each.arg)).formula for each in node.inputs]
    _define_number(frame, node, formulas.applied(formulas.OPERATORS[node.target], operands))


def _define_number(frame: Frame, node: Node, formula: formulas.Formula) -> None:
    for result in results_of(node.outputs):
        number = Number(result.kind or "int64", formula)
        frame.values[result.name] = (
            number if len(formula) <= MAX_FORMULA else frame.held(result, frame.variable(number))
        )


def call(frame: Frame, node: Node) -> None:
    op_type, results = node.target.removeprefix("torch.ops."), results_of(node.outputs)
    arguments = {each.name: frame.value(each.arg) for each in node.inputs if not _is_about_storage(each)}
    if not op_type.startswith("aten."):
        _call_pure(frame, node, op_type, arguments, results)
    elif (op := op_type.removeprefix("aten.")) in _SPECIAL:
        _SPECIAL[op](frame, node, arguments)
    elif (pure := views.pure_form(op)) and isinstance(arguments.get("self"), Tensor):
        _call_in_place(frame, node, pure, arguments, results)
    elif not _call_view(frame, node, op, arguments, results):
        _call_pure(frame, node, op_type, arguments, results)


def _is_about_storage(argument: NamedArgument) -> bool:
    """The engine chooses devices and strides. Another layout stays an argument, which no op takes."""
    given = argument.arg
    placed = given.as_device or given.as_memory_format is not None or given.as_layout == STRIDED
    return bool(placed) or argument.name in ("pin_memory", "non_blocking")


def _call_pure(frame: Frame, node: Node, op_type: str, arguments: dict[str, Any], results: list[Result]) -> None:
    gives_tensor = bool(results) and bool(results[0].name) and not results[0].kind and op_type.startswith("aten.")
    if gives_tensor:
        op_type, arguments = dtypes.as_exported(frame, op_type, arguments, frame.dtype(results[0]))
    op = frame.op(op_type, name_of(node), arguments, [each.name for each in results])
    frame.writer.add(op, needed=True)
    for result, variable in zip(results, op.outputs, strict=True):
        if result.name:
            # An op that is made of narrowed ones ends in their dtype.
            narrows = gives_tensor and frame.autocast and frame.dtype(result) in dtypes.HALVES
            frame.values[result.name] = frame.held(
                result, frame.cast(variable, frame.dtype(result)) if narrows else variable
            )


def _call_view(frame: Frame, node: Node, op: str, arguments: dict[str, Any], results: list[Result]) -> bool:
    """False if its results share no memory with its first tensor argument."""
    slot = next((slot for slot, value in arguments.items() if isinstance(value, Tensor | list)), None)
    if slot is None or not results or not all(each.name and not each.kind for each in results):
        return False
    # An op on a list gives a view of each tensor in it.
    sources = arguments[slot] if isinstance(arguments[slot], list) else [arguments[slot]] * len(results)
    if len(sources) != len(results) or not all(isinstance(each, Tensor) for each in sources):
        return False
    sharing = views.sharing_of(op, _meta_of(frame, node, slot), frame.meta(results[0].name), arguments)
    if sharing is None:
        return False
    if sharing == "same":
        frame.values[results[0].name] = sources[0]
        return True
    if op == "as_strided.default":
        arguments, _ = _in_memory_order(frame, node, arguments)
    desc = frame.op(f"aten.{op}", name_of(node), {slot: arguments[slot]} | arguments, [each.name for each in results])
    frame.writer.add(desc, needed="out" in arguments)  # which writes, and must be there to be refused
    for position, (result, tensor) in enumerate(zip(results, sources, strict=True)):
        frame.values[result.name] = tensor.viewed(desc, position, sharing, frame.dtype(result))
    return True


def _call_in_place(frame: Frame, node: Node, pure: str, arguments: dict[str, Any], results: list[Result]) -> None:
    target, name = arguments["self"], name_of(node)
    if pure.partition(".")[0] in views.CHANGE_VIEW and _call_view(frame, node, pure, arguments, results):
        frame.values[_first_name(node, "self")] = frame.values[results[0].name]
        return
    if views.is_dropout(pure):
        arguments["input"] = arguments.pop("self")
    if not views.is_dropout(pure) or arguments.get("train"):
        op = frame.op(f"aten.{pure}", name, arguments, [name])
        frame.writer.add(op, needed=True)
        aliasing.write(target, frame.cast(op.outputs[0], target.dtype), name, frame.writer)
    frame.values |= {result.name: target for result in results}


def _in_memory_order(frame: Frame, node: Node, arguments: dict[str, Any]) -> tuple[dict[str, Any], list[int]]:
    """Our `as_strided` counts in a contiguous tensor, and torch's in whatever storage its argument had."""
    meta, offset = _meta_of(frame, node, "self"), arguments.get("storage_offset")
    order, start = views.memory_order(meta), meta.storage_offset.as_int
    if order is None or (offset is not None and start is None):
        raise InvalidModel("its input has gaps or repeats in memory: make that contiguous first")
    if offset is not None:
        offset = Number("int64", formulas.applied("-", [as_number(offset).formula, (start or 0,)]))
    return arguments | {"self": _permuted(frame, arguments.get("self"), order), "storage_offset": offset}, order


def _permuted(frame: Frame, tensor: Any, order: list[int]) -> Tensor:
    if not isinstance(tensor, Tensor):
        raise InvalidModel("expected a tensor")
    inputs: Inputs = {"self": frame.variable(tensor)}
    return Tensor(frame.writer.derive("aten.permute.default", "permute", inputs, {"dims": tuple(order)}), tensor.dtype)


def _strided_copy(frame: Frame, node: Node, arguments: dict[str, Any]) -> None:
    (arguments, order), results = _in_memory_order(frame, node, arguments), results_of(node.outputs)
    _call_pure(frame, node, node.target.removeprefix("torch.ops."), arguments, results)
    if "scatter" in node.target:
        back = sorted(range(len(order)), key=order.__getitem__)
        frame.values |= {each.name: _permuted(frame, frame.named(each.name), back) for each in results}


def _first_name(node: Node, slot: str) -> str:
    """Of the value in that slot, or the first of a list."""
    given = results_of([each.arg for each in node.inputs if each.name == slot])
    return given[0].name if given else ""


def _meta_of(frame: Frame, node: Node, slot: str) -> TensorMeta:
    return frame.meta(_first_name(node, slot))


def _size(frame: Frame, node: Node, arguments: dict[str, Any]) -> None:
    if not isinstance(axis := arguments.get("dim"), int):
        raise InvalidModel("expected a constant axis")
    _define_number(frame, node, frame.writer.size(frame.variable(arguments.get("self")), axis))


def _recorded_number(frame: Frame, node: Node, arguments: dict[str, Any]) -> None:
    """A stride or an offset, as it was in torch."""
    for result in results_of(node.outputs):
        size = frame.graph.sym_int_values.get(result.name)
        formula = formulas.of_size(size) if size else None
        if formula is None or not frame.symbols.keys() >= set(formulas.symbols_in(formula)):
            raise InvalidModel("its result does not follow from the sizes of the inputs")
        _define_number(frame, node, formulas.substituted(formula, frame.symbols))


def _assert(frame: Frame, node: Node, arguments: dict[str, Any]) -> None:
    frame.writer.check(name_of(node), as_number(arguments.get("self")).formula)


def _constrain(frame: Frame, node: Node, arguments: dict[str, Any]) -> None:
    least = arguments.get("min")
    for bound, operator in (
        (0 if least is None and "for_size" in node.target else least, ">="),
        (arguments.get("max"), "<="),
    ):
        if bound is not None:
            operands = [as_number(each).formula for each in (arguments.get("size"), bound)]
            frame.writer.check(name_of(node), formulas.applied(operator, operands))


def _lstm(frame: Frame, node: Node, arguments: dict[str, Any]) -> None:
    if isinstance(state := arguments.get("hx"), list):
        arguments |= dict(zip(("hx", "cx"), state, strict=False))
    _call_pure(frame, node, "aten.lstm.input", arguments, results_of(node.outputs))


def _norm(frame: Frame, node: Node, arguments: dict[str, Any]) -> None:
    """In training these update their running statistics, though their names do not say so."""
    running, results = [arguments.get("running_mean"), arguments.get("running_var")], results_of(node.outputs)
    in_training = arguments.get("training") or arguments.get("use_input_stats")
    if not in_training or not all(isinstance(each, Tensor) for each in running):
        op_type = "aten.instance_norm.default" if "instance" in node.target else "aten.batch_norm.default"
        _call_pure(frame, node, op_type, {"cudnn_enabled": False} | arguments, results)
        return
    if "instance" in node.target:
        raise InvalidModel("it updates running statistics: call `model.eval()` before the export")
    name = name_of(node)
    arguments.pop("cudnn_enabled", None)
    op = frame.op("aten._native_batch_norm_legit_functional.default", name, arguments, [name] * 5)
    frame.writer.add(op, needed=True)
    frame.values |= {result.name: frame.held(result, op.outputs[0]) for result in results[:1]}
    for tensor, variable in zip(running, op.outputs[3:], strict=True):
        aliasing.write(tensor, variable, name, frame.writer)  # type: ignore[arg-type]


def _nothing(frame: Frame, node: Node, arguments: dict[str, Any]) -> None:
    pass


_SPECIAL = {
    "_assert_scalar.default": _assert,
    "_assert_tensor_metadata.default": _nothing,  # dtypes follow from those of the inputs, which are checked
    "_print.default": _nothing,
    "promote_types.default": _nothing,  # the nodes that use its result have it as a constant
    "lstm.input": _lstm,
    "sym_size.int": _size,
    **dict.fromkeys(("as_strided_copy.default", "as_strided_scatter.default"), _strided_copy),
    **dict.fromkeys(("sym_stride.int", "sym_storage_offset.default"), _recorded_number),
    **dict.fromkeys(("sym_constrain_range.default", "sym_constrain_range_for_size.default"), _constrain),
    **dict.fromkeys(("batch_norm.default", "instance_norm.default", "_native_batch_norm_legit.default"), _norm),
    "native_batch_norm.default": _norm,
}
