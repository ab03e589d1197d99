"""The protobuf messages of a ProgramDesc, as far as we read them."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from graphmill.program.errors import InvalidModel

DTYPES = {0: "bool", 1: "int16", 2: "int32", 3: "int64", 4: "float16", 5: "float32", 6: "float64"} | {
    20: "uint8",
    21: "int8",
    22: "bfloat16",
    23: "complex64",
    24: "complex128",
    32: "float8_e4m3fn",
    33: "float8_e5m2",
    36: "uint16",
    37: "uint32",
    38: "uint64",
}

# Each field is "number:name:type", and a star marks a repeated one. Text is bytes, since old files do not check it.
_MESSAGES = {
    "Program": "1:blocks:Block* 4:version:Version 5:op_versions:bytes",
    "Version": "1:number:int64",
    "Block": "3:vars:Var* 4:ops:Op*",
    "Var": "1:name:bytes 2:type:Type 3:persistable:bool 6:stop_gradient:bool",
    "Type": "1:kind:int32 3:tensor:Leveled 4:array:Leveled",
    "Leveled": "1:layout:Layout 2:levels:int32",
    "Layout": "1:dtype:int32 2:dims:int64*",
    "Op": "1:inputs:Slot* 2:outputs:Slot* 3:type:bytes 4:attrs:Attr*",
    "Slot": "1:name:bytes 2:variables:bytes*",
    "Attr": "1:name:bytes 2:kind:int32 3:int:int32 4:float:float 5:text:bytes 6:ints:int32* 7:floats:float* "
    "8:texts:bytes* 10:bool:bool 11:bools:bool* 12:block:int32 13:long:int64 14:blocks:int32* 15:longs:int64* "
    "16:doubles:double* 17:variable:bytes 18:variables:bytes* 19:double:double 20:scalar:Scalar 21:scalars:Scalar*",
    "Scalar": "1:kind:int32 2:bool:bool 3:long:int64 4:double:double 5:complex:Complex",
    "Complex": "1:real:double 2:imag:double",
}


def _classes() -> dict[str, Any]:
    file, field = descriptor_pb2.FileDescriptorProto(name="paddle.proto"), descriptor_pb2.FieldDescriptorProto
    for message, fields in _MESSAGES.items():
        added = file.message_type.add(name=message).field
        for number, name, written in (each.split(":") for each in fields.split()):
            kind, label = written.rstrip("*"), field.LABEL_REPEATED if "*" in written else field.LABEL_OPTIONAL
            if kind in _MESSAGES:
                added.add(name=name, number=int(number), label=label, type=field.TYPE_MESSAGE, type_name=kind)
            else:
                added.add(name=name, number=int(number), label=label, type=getattr(field, f"TYPE_{kind.upper()}"))
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())


_CLASSES = _classes()
ProgramMessage, LayoutMessage = _CLASSES["Program"], _CLASSES["Layout"]


def text(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace")


def dtype_of(layout: Any, where: str) -> str:
    if layout.dtype not in DTYPES:
        raise InvalidModel(f"{where} has the unsupported dtype code {layout.dtype}")
    return DTYPES[layout.dtype]
