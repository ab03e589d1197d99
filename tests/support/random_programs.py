"""Seeded random programs in the JSON form, which use every part of the language, and requests for them.

Each value is a matrix of `WIDTH` columns. Its group says whose rows it has: the batch's, the words', or a weight's.
All ops are continuous and values are kept small, so that tiers may differ only by rounding.
"""

import itertools

import numpy as np

WIDTH, VOCABULARY = 4, 7
ODD_NAMES = ("v", "a b", "é/✓", 'q"\\', "NaN", "x.y")
HINTS = {"use_cudnn": True, "workspace": 2**40, "ratio": 0.25, "note": "NaN", "empty": ""}
UNARY = [
    *((name, {}) for name in ("relu", "tanh", "sigmoid", "sin", "abs", "neg", "softplus", "softsign", "erf", "mish")),
    ("gelu", {"approximate": "tanh"}),
    ("leaky_relu", {"alpha": 0.2}),
    ("softmax", {"temperature": 2}),
    ("clip", {"low": "-Infinity", "high": 0.5}),
    ("scale", {"scale": {"dtype": "float32", "shape": [WIDTH], "data": [1, -0.0, 0.1, 1e-30]}, "bias": -0.0}),
    ("flip", {"axes": [-1]}),
    ("roll", {"shifts": [2**40 + 1], "axes": [1]}),
    ("cumsum", {"axis": 1, "reverse": True, "exclusive": False}),
    ("layer_norm", {"epsilon": 0.1}),
    ("reshape", {"shape": [-1, WIDTH]}),
    ("dropout", {"rate": 0.25, "seed": 2**63 - 1}),
    ("nan_to_num", {"nan": "NaN"}),
]
BINARY = ("add", "sub", "mul", "maximum", "minimum", "log_add_exp")


class Builder:
    """One block. `scope` has the names that it sees, by group."""

    def __init__(self, random, blocks, numbers, scope, depth=0):
        self.random, self.blocks, self.numbers, self.depth = random, blocks, numbers, depth
        self.scope = {group: list(names) for group, names in scope.items()}
        self.index, self.block = len(blocks), {"vars": [], "ops": []}
        blocks.append(self.block)

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def name(self):
        return f"{self.pick(ODD_NAMES)}{next(self.numbers)}"

    def hints(self):
        return {key: value for key, value in HINTS.items() if self.random.random() < 0.1}

    def parameter(self, data, **declared):
        self.block["vars"].append({"name": (name := self.name()), "data": data, "hints": self.hints(), **declared})
        return name

    def weight(self, *shape):
        return self.parameter((self.random.standard_normal(shape) / 2).tolist(), dtype="float32", shape=shape)

    def op(self, op_type, inputs, outputs=1, **attrs):
        """`outputs` is their number, or their slots."""
        names = [self.name() for _ in (range(outputs) if isinstance(outputs, int) else outputs)]
        self.block["ops"].append(
            {
                "type": op_type,
                "name": self.name(),
                "inputs": inputs,
                "outputs": names if isinstance(outputs, int) else dict(zip(outputs, names, strict=True)),
                "attrs": attrs,
                "hints": self.hints(),
                "after": [each["name"] for each in self.block["ops"][-3:] if self.random.random() < 0.2],
            }
        )
        return names[0] if len(names) == 1 else names

    def grow(self, steps, group=None):
        """Gives the last value. With a `group`, it depends on the newest of that group, and stays in it."""
        for _ in range(steps):
            chosen = group or self.pick(list(self.scope))
            moves = [self.unary, self.unary, self.binary, self.layer, self.joined, self.ordered, self.fed]
            moves += [self.branch, self.loop, self.scan, self.named, self.gradient] * (self.depth < 2)
            moves += [self.pooled, self.sparse, self.foreign] * (chosen == "batch" and not self.depth)
            y = self.pick(moves)(self.scope[chosen][-1], chosen)
            self.scope[chosen].append(self.op("tanh", [y]))
        return self.scope[chosen][-1]

    def body(self, group, others=0, scope=None):
        """A sub-block whose first input is in the group."""
        inner = Builder(self.random, self.blocks, self.numbers, self.scope if scope is None else scope, self.depth + 1)
        inner.block["inputs"] = [self.name() for _ in range(1 + others)]
        inner.scope.setdefault(group, []).append(inner.block["inputs"][0])
        inner.block["outputs"] = [inner.grow(self.random.integers(1, 3), group)]
        return inner

    def unary(self, x, _):
        op_type, attrs = self.pick(UNARY)
        return self.op(op_type, self.pick([[x], {"x": x}]), **attrs)

    def binary(self, x, group):
        return self.op(
            self.pick(BINARY), [x, self.pick(self.scope[group]) if self.random.random() < 0.7 else self.weight(WIDTH)]
        )

    def layer(self, x, group):
        if self.random.random() < 0.6:
            return self.op("linear", {"x": x, "weight": self.weight(WIDTH, WIDTH), "bias": self.weight(WIDTH)})
        weights = self.weight(3 * WIDTH, WIDTH), self.weight(3 * WIDTH, WIDTH)
        return self.op("gru_cell", [x, self.pick(self.scope[group]), *weights, ""], units=WIDTH)

    def joined(self, x, group):
        both = self.op("concat", {"inputs": [x, self.pick(self.scope[group])]}, axis=1)
        return (
            self.op("glu", [both])
            if self.random.random() < 0.5
            else self.op("split", [both], 3, sizes=[1, WIDTH, 3], axis=1)[1]
        )

    def ordered(self, x, _):
        return self.op("sort", [x], ("values",), descending=bool(self.random.integers(2)))

    def fed(self, x, _):
        rate = (
            self.pick(["rate", self.parameter(0.5)])
            if "ragged" in self.scope and "batch" in self.scope
            else self.parameter(2)
        )
        return self.op("scale", {"x": x, "scale": rate})

    def branch(self, x, group):
        columns = self.op("shape", [x], start=1)
        condition = self.op("greater", [columns, self.parameter(int(self.pick([1, 9])))])
        self.op("assert", [self.parameter(True)], 0, message={"string": "Infinity"})
        return self.op(
            "cond", [condition, x], **{side: {"block": self.body(group).index} for side in ("then_block", "else_block")}
        )

    def loop(self, x, group):
        body = self.body(group, 1)
        body.block["outputs"].append(body.op("add", [body.block["inputs"][1], body.parameter(1)]))
        test = Builder(self.random, self.blocks, self.numbers, {})
        test.block["inputs"] = [self.name(), self.name()]
        test.block["outputs"] = [
            test.op("less", [test.block["inputs"][1], test.parameter(int(self.random.integers(3)))])
        ]
        return self.op("while", [x, self.parameter(0)], 2, condition={"block": test.index}, body={"block": body.index})[
            0
        ]

    def scan(self, x, group):
        body = self.body(group, 1)
        body.block["outputs"] = [body.op("add", [body.block["outputs"][0], body.block["inputs"][1]])]
        return self.op("foreach", [x, self.weight(2, WIDTH)], body={"block": body.index}, reverse=True)

    def named(self, x, group):
        body = self.body(group, 1, scope={})
        body.block["name"], slots = f"block{next(self.numbers)}", body.block["inputs"]
        body.block["outputs"] = [body.op("mul", [body.block["outputs"][0], slots[1]])]
        once = self.op(body.block["name"], {slots[0]: x}, **{slots[1]: [0.5, 1, -1, 0.25]})
        return self.op(body.block["name"], [once, x])

    def gradient(self, x, _):
        """Of a smooth block: at a kink, rounding would decide the slope."""
        body = Builder(self.random, self.blocks, self.numbers, {})
        body.block["inputs"] = [given := self.name()]
        product = body.op("mul", [body.op("linear", [given, body.weight(WIDTH, WIDTH)]), given])
        body.block["outputs"] = [body.op(self.pick(["sin", "tanh", "log_softmax"]), [product])]
        return self.op("grad", [x], body={"block": body.index})

    def pooled(self, x, _):
        words = self.op(self.pick(["sequence_softmax", "sequence_reverse", "identity"]), [self.scope["ragged"][-1]])
        self.scope["ragged"].append(self.op("add", [words, self.op("sequence_expand", [x, words])]))
        return self.op("add", [x, self.op("sequence_pool", [words], mode=self.pick(["sum", "mean", "max", "last"]))])

    def sparse(self, x, _):
        return self.op("add", [x, self.op("sparse_matmul", ["counts", self.weight(VOCABULARY, WIDTH)])])

    def foreign(self, x, _):
        return self.op("onnx.Softmax", [x], axis=0)


def random_program(seed, steps=8):
    random, blocks = np.random.default_rng(seed), []
    main = Builder(random, blocks, itertools.count(), {"batch": ["x"]})
    main.block["vars"] += [
        {"name": "x", "dtype": "float32", "shape": [-1, WIDTH], "hints": HINTS},
        {"name": "words", "dtype": "int64", "shape": [-1], "levels": 1},
        {"name": "counts", "dtype": "float32", "shape": [-1, VOCABULARY], "kind": "csr"},
        {"name": "rate", "dtype": "float32", "shape": []},
    ]
    main.scope["ragged"] = [main.op("embedding", ["words", main.weight(VOCABULARY, WIDTH)])]
    main.scope["weight"] = [main.weight(3, WIDTH)]
    main.grow(steps)
    outputs = [main.op("identity", [names[-1]]) for names in main.scope.values()]
    main.block["vars"].append({"name": outputs[1], "levels": 1})
    inputs = ["x", "words", "counts", "rate"]
    return {"inputs": inputs, "outputs": outputs, "blocks": blocks, "opsets": {"onnx": int(random.integers(11, 21))}}


def random_request(seed, rows=3, words=6):
    """Its parts have the same shapes for every seed. Some sequences and sparse rows are empty."""
    random = np.random.default_rng([seed, rows, words])

    def offsets():
        return np.int64([0, *sorted(random.integers(words + 1, size=rows - 1)), words] if rows else [0])

    return {
        "x": random.standard_normal((rows, WIDTH), "f4"),
        "words": random.integers(VOCABULARY, size=words),
        "words.lod": offsets(),
        "counts.values": random.standard_normal(words, "f4"),
        "counts.indices": random.integers(VOCABULARY, size=words),
        "counts.shape": np.int64([rows, VOCABULARY]),
        "counts.indptr": offsets(),
        "rate": np.array(random.random(), "f4"),
    }
