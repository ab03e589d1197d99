"""Small JSON programs."""


def op(kind, inputs, outputs, **attrs):
    """Variables are a text of names, or a dict by slot."""
    inputs, outputs = (each.split() if isinstance(each, str) else each for each in (inputs, outputs))
    return {"type": kind, "inputs": inputs, "outputs": outputs, "attrs": attrs}


def var(name, shape=(-1,), dtype="float32", **more):
    return {"name": name, "dtype": dtype, "shape": list(shape)} | more


def program(variables, ops, outputs="y", *blocks):
    """Its inputs are the variables that have no `data` and no `role`."""
    inputs = [each["name"] for each in variables if not each.keys() & {"data", "role"}]
    return {"inputs": inputs, "outputs": outputs.split(), "blocks": [{"vars": variables, "ops": ops}, *blocks]}


def times(factor):
    return program([var("x")], [op("scale", "x", "y", scale=factor)])


# y is the sum of every x of a sequence, and `twice` is inside it.
TOTAL = program(
    [var("x", [1]), var("total", [1], data=[0], next="y")],
    [op("add", "x x", "twice"), op("add", "total x", "y")],
)
