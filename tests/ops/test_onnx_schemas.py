"""The registry against the standard's own definitions: every version of every op."""

import math

import onnx
from onnx.defs import OpSchema

from graphmill.formats.onnx.blocks import HINTS
from graphmill.formats.onnx.reader import LATEST_OPSETS
from graphmill.ops.registry import find_op
from graphmill.ops.schema import Body
from graphmill.ops.values import Value

SCHEMAS = sorted(
    # The reader turns a Constant into a parameter, and a Gradient's attributes into a block.
    (
        each
        for each in onnx.defs.get_all_schemas_with_history()
        if each.domain != "ai.onnx.ml" and each.name not in ("Constant", "Gradient")
    ),
    key=lambda each: (each.name, each.since_version),
)
FLOAT32_MAX = 3.4028234663852886e38
# Where ours is another way to say the same.
DEFAULTS = {("Clip", "min"): -FLOAT32_MAX, ("Clip", "max"): FLOAT32_MAX, ("RNN", "activations"): ["Tanh", "Tanh"]}
MISSPELLED = {"foward": "forward"}
# The standard does not require these, but the ops mean nothing without them.
NEEDED = {("LpPool", "kernel_shape"), ("Reshape", "shape"), ("RegexFullMatch", "pattern")}


def plain(value):
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return MISSPELLED.get(value.decode(), value.decode()) if isinstance(value, bytes) else value


def attribute_faults(schema, op):
    for name, attribute in schema.attributes.items():
        if name in HINTS:
            continue
        if (slot := op.slots.get(name)) is None or slot.plain_type is None:
            yield f"no attribute {name}"
        elif slot.required and not attribute.required and (schema.name, name) not in NEEDED:
            yield f"{name} is not required"
        elif (slot.plain_type is Body) != (attribute.type == OpSchema.AttrType.GRAPH):
            yield f"{name} is of another type"
        elif attribute.default_value.name:
            theirs = plain(onnx.helper.get_attribute_value(attribute.default_value))
            ours = plain(DEFAULTS.get((schema.name, name), slot.default))
            if not (math.isclose(ours, theirs, rel_tol=2e-7) if isinstance(theirs, float) else ours == theirs):
                yield f"{name} defaults to {theirs}, not {ours}"


def input_faults(schema, op):
    slots = [slot for slot in op.slots.values() if slot.feedable]
    if len(slots) < len(schema.inputs):
        yield "too few inputs"
    yield from (
        f"{slot.name} is no input"
        for slot in slots[len(schema.inputs) :]
        if slot.required and slot.name not in schema.attributes
    )
    for theirs, ours in zip(schema.inputs, slots, strict=False):
        if ours.variadic != (theirs.option == OpSchema.FormalParameterOption.Variadic):
            yield f"{theirs.name} takes another number of variables"
        if ours.required and theirs.option == OpSchema.FormalParameterOption.Optional:
            yield f"{theirs.name} is not required"
        takes_strings = ours.takes_strings or ours.name in op.moves or list[Value] in ours.value_types
        if any("string" in each for each in theirs.types) and not takes_strings and schema.name != "Col2Im":  # a sum
            yield f"{theirs.name} may be strings"


def test_every_version_of_every_op():
    faults = {}
    for schema in SCHEMAS:
        dialect = schema.domain or "onnx"
        op = find_op(f"{dialect}.{schema.name}", {dialect: schema.since_version})
        if found := [*attribute_faults(schema, op), *input_faults(schema, op)] if op else ["missing"]:
            faults[schema.name, schema.since_version] = found
    assert faults == {}
    assert len(SCHEMAS) > 600


def test_the_reader_takes_the_latest_opsets():
    for domain, (_, latest) in onnx.defs.C.schema_version_map().items():
        assert latest <= LATEST_OPSETS.get(domain, 1)
