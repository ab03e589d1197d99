"""Programs in Python's syntax, as rows. A `def` is a block, and one under `@op` is a named block."""

import ast
import dataclasses
import itertools
import json
import textwrap

import numpy as np

from graphmill.program.descs import Model
from graphmill.program.json_form import program_from_json
from graphmill.program.parts import with_wire_parts
from graphmill_client.wire.datatypes import BY_NUMPY
from tests.support.cases import Case, numpy


def written(source, variables=()):
    """The JSON program. `variables` declares those of its first block, and those with no `data` are its inputs."""
    blocks, numbers = [], itertools.count()

    def block(statements, functions, **facts):
        blocks.append(made := {"vars": [], "ops": [], **facts})
        index, functions = len(blocks) - 1, dict(functions)

        def names(node):
            return [variable(each) for each in node.elts] if isinstance(node, ast.Tuple) else [variable(node)]

        def variable(node):
            if isinstance(node, ast.Name):
                return "" if node.id == "_" else node.id
            name = f"t{next(numbers)}"
            if isinstance(node, ast.Call):
                call(node, [name])
            else:
                made["vars"].append({"name": name, "data": ast.literal_eval(node)})
            return name

        def call(node, outputs):
            inputs, given = [variable(each) for each in node.args], {each.arg: each.value for each in node.keywords}
            facts = {key: ast.literal_eval(given.pop(key)) for key in ("name", "after") if key in given}
            attrs = {
                key: {"block": functions[value.id]} if isinstance(value, ast.Name) else ast.literal_eval(value)
                for key, value in given.items()
            }
            op_type = ast.unparse(node.func).removesuffix("_")
            made["ops"].append({"type": op_type, "inputs": inputs, "outputs": outputs, "attrs": attrs, **facts})

        for each in statements:
            match each:
                case ast.FunctionDef():
                    name, inputs = each.name if each.decorator_list else "", [arg.arg for arg in each.args.args]
                    functions[each.name] = block(each.body, functions, inputs=inputs, name=name)
                case ast.Assign():
                    call(each.value, names(each.targets[0]))
                case ast.Expr():
                    call(each.value, [])
                case ast.Return():
                    made["outputs"] = names(each.value)
        return index

    block(ast.parse(textwrap.dedent(source)).body, {})
    blocks[0]["vars"] += variables
    outputs = blocks[0].pop("outputs")
    made = {name for op in blocks[0]["ops"] for name in op["outputs"]}
    given = (var for var in variables if not {"data", "role", "next"} & var.keys())
    return {"inputs": [var["name"] for var in given if var["name"] not in made], "outputs": outputs, "blocks": blocks}


def program_of(source, variables=()):
    return program_from_json(json.dumps(written(source, variables)).encode())


def sequences_of(rows, offsets):
    return [rows[start:end] for start, end in itertools.pairwise(offsets)]


@dataclasses.dataclass(frozen=True)
class Written(Case):
    """Its inputs and outputs are the parts that travel."""

    source: str = ""
    variables: tuple = ()

    def model(self):
        return Model("program", with_wire_parts(program_of(self.source, self.variables)), {})

    def names(self):
        program = self.model().program
        return list(program.inputs), list(program.outputs)


def row(op, source, oracle, gives=None, **inputs):
    """An input is an array, or a kind and its parts. `gives` has the kind, or the levels, of outputs that need one."""
    arrays, variables = [], []
    for name, given in inputs.items():
        kind, *parts = given if isinstance(given, tuple) else ("tensor", np.asarray(given))
        rank, levels = 2 if kind == "csr" else parts[0].ndim, len(parts) - 1 if kind == "ragged" else 0
        dtype = BY_NUMPY[parts[0].dtype].name
        variables.append({"name": name, "dtype": dtype, "shape": [-1] * rank, "kind": kind, "levels": levels})
        arrays += parts
    variables += [
        {"name": name, "levels" if type(each) is int else "kind": each} for name, each in (gives or {}).items()
    ]
    return Written(op, arrays, oracle=numpy(oracle), source=source, variables=tuple(variables))
