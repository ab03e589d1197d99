"""Symbolic sizes and guards, translated to the formulas of `graphmill.ops.aten.numbers`.

torch writes a size as SymPy's constructor calls and a guard as Python, and evaluates both. Here they only become a
syntax tree, and each node of it must be in a table.
"""

import ast
import warnings
from collections.abc import Callable, Sequence

from graphmill.formats.pt2.schema import Size
from graphmill.program.descs import Scalar
from graphmill.program.errors import InvalidModel

MAX_TEXT = 20_000

type Formula = tuple[Scalar, ...]  # in postfix order; "$name" reads a variable, and "@s0" is a symbol not yet bound
type Path = tuple[str | int, ...]  # an argument of `forward`, then keys, fields and positions within it

_PYTHON = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "pow": "**",
    "neg": "neg",
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "and_": "&",
    "or_": "|",
    "xor": "^",
    "lshift": "<<",
    "rshift": ">>",
    "pos": "",
}
# The functions on numbers that a graph's nodes and its guards call.
OPERATORS = {
    **{f"_operator.{name}": symbol for name, symbol in _PYTHON.items()},
    **{f"torch.sym_{name}": name for name in ("not", "float", "min", "max", "sqrt")},
    **{f"math.{name}": name for name in ("trunc", "floor", "ceil", "sqrt", "log2")},
    **{name: name for name in ("abs", "round", "min", "max", "float")},
    "torch.sym_int": "trunc",
    "int": "trunc",
    "torch.sym_ite": "if",
    "torch._sym_sqrt": "sqrt",
    "cast_symbool_to_symint_guardless": "trunc",
}
_SYMPY = {
    "Add": "+",
    "Mul": "*",
    "Max": "max",
    "Min": "min",
    "Abs": "abs",
    "Integer": "",
    "ToFloat": "float",
    **dict.fromkeys(("FloorDiv", "CleanDiv"), "//"),
    **dict.fromkeys(("Mod", "PythonMod"), "%"),
    **dict.fromkeys(("Pow", "PowByNatural", "FloatPow"), "**"),
    **dict.fromkeys(("Rational", "IntTrueDiv", "FloatTrueDiv"), "/"),
    "TruncToInt": "trunc",
    "FloorToInt": "floor",
    "floor": "floor",
    "CeilToInt": "ceil",
    "ceiling": "ceil",
}
_SYNTAX: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.And: "&",
    ast.Or: "|",
    ast.Not: "not",
    ast.USub: "neg",
}
_UNARY = ("", "neg", "not", "abs", "float", "trunc", "floor", "ceil", "round", "sqrt", "log2")
_FOLDED = ("+", "*", "min", "max", "&", "|")  # these take any number of operands
_ABOUT_LAYOUT = {"stride", "storage_offset", "_base", "IsNonOverlappingAndDenseIndicator"}


def applied(operator: str, operands: Sequence[Formula]) -> Formula:
    count = 1 if operator in _UNARY else 3 if operator == "if" else 2
    if operator in _FOLDED and len(operands) > count:
        return (*operands[0], *(item for each in operands[1:] for item in (*each, operator)))
    if len(operands) != count:
        raise InvalidModel(f"expected {count} operands for {operator!r}, got {len(operands)}")
    return (*(item for each in operands for item in each), *([operator] if operator else []))


def symbols_in(formula: Formula) -> list[str]:
    return [item[1:] for item in formula if isinstance(item, str) and item.startswith("@")]


def substituted(formula: Formula, symbols: dict[str, Formula]) -> Formula:
    bound: dict[Scalar, Formula] = {f"@{name}": symbols[name] for name in symbols_in(formula)}
    return tuple(item for each in formula for item in bound.get(each, (each,)))


def of_size(size: Size) -> Formula:
    if size.as_expr is None:
        return (size.as_int or 0,)

    def leaf(node: ast.expr) -> Formula | None:
        match node:
            case ast.Call(ast.Name("Symbol"), [ast.Constant(str(name))]):
                return (f"@{name}",)
            case ast.Call(ast.Name("Float"), [ast.Constant(str(digits))]):
                return (float(digits),)
        return None

    return _translate(size.as_expr.expr_str, "size", _SYMPY, leaf)


def parse_guard(text: str, source: Callable[[Path, int | None], Formula]) -> Formula | None:
    """`source` gives a size of an input, or with no axis its value. A guard on strides gives None: those are ours."""

    def leaf(node: ast.expr) -> Formula | None:
        match node:
            case ast.Subscript(ast.Call(ast.Attribute(tensor, "size"), []), ast.Constant(int(axis))):
                return source(_path(tensor), axis)
            case ast.Subscript() | ast.Attribute():
                return source(_path(node), None)
        return None

    names = {getattr(node, "attr", None) or getattr(node, "id", None) for node in ast.walk(_tree(text, "guard"))}
    return None if names & _ABOUT_LAYOUT else _translate(text, "guard", OPERATORS, leaf)


def _tree(text: str, kind: str) -> ast.expr:
    if len(text) > MAX_TEXT:
        raise InvalidModel(f"the export has a {kind} of more than {MAX_TEXT} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, MemoryError) as error:  # the parser's stack is its memory
        raise InvalidModel(f"the export's {kind} {text!r:.200} is not an expression") from error


def _translate(text: str, kind: str, functions: dict[str, str], leaf: Callable[[ast.expr], Formula | None]) -> Formula:
    def visit(node: ast.expr) -> Formula:
        match node:
            case ast.Constant(float(number) | int(number)) if isinstance(number, float) or number < 2**63:
                return (number,)
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
                return applied(_SYNTAX[type(operator)], [visit(left), visit(right)])
            case ast.BoolOp(operator, operands):
                return applied(_SYNTAX[type(operator)], list(map(visit, operands)))
            case ast.UnaryOp(operator, operand):
                return applied(_SYNTAX[type(operator)], [visit(operand)])
            case ast.IfExp(condition, first, second):
                return applied("if", [visit(condition), visit(first), visit(second)])
        if formula := leaf(node):
            return formula
        if isinstance(node, ast.Call) and not node.keywords:
            return applied(functions[ast.unparse(node.func)], list(map(visit, node.args)))
        raise KeyError(ast.unparse(node))

    try:
        return visit(_tree(text, kind))
    except (KeyError, ValueError) as error:
        raise InvalidModel(f"the export's {kind} {text!r:.200} uses {error!s:.100}, which is not supported") from error


def _path(node: ast.expr) -> Path:
    match node:
        case ast.Name("L"):
            return ()
        case ast.Subscript(inner, ast.Constant(str(key) | int(key))) | ast.Attribute(inner, key):
            return (*_path(inner), key)
    raise KeyError(ast.unparse(node))
