"""The kinds of value that a model may take and give in process, beyond the tensors that the protocol carries.

A kind is written as a variable's dtype is: "int4", "sequence of float32", "optional sequence of string".
"""

SEQUENCE, OPTIONAL = "sequence of ", "optional "
ANY_TENSOR = "tensor"


def element_of(kind: str) -> str:
    """The dtype inside any sequences and optional values."""
    while kind.startswith((SEQUENCE, OPTIONAL)):
        kind = kind.removeprefix(SEQUENCE).removeprefix(OPTIONAL)
    return kind
