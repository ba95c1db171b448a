"""The part of GE's `ge.proto` package that a graph file needs, built without `protoc`."""

from typing import Any

from opdialect.model.extras import needs_extra

with needs_extra("air", "the air target"):
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# A field is its number and its type, after a star if it repeats. On the wire a map is a list of
# entries and an enum an integer; declaring them so keeps the order of a file's bytes fixed.
_MESSAGES = {
    "ModelDef": {"name": (1, "string"), "graph": (7, "*GraphDef")},
    "GraphDef": {
        "name": (1, "string"),
        "input": (4, "*string"),
        "output": (5, "*string"),
        # Each is a serialised OpDef, which takes a tenth of the memory of a live one.
        "op": (6, "*bytes"),
    },
    "OpDef": {
        "name": (1, "string"),
        "type": (2, "string"),
        "input": (5, "*string"),
        "attr": (10, "*AttrEntry"),
        "has_out_attr": (20, "bool"),
        "id": (21, "int64"),
        "is_input_const": (32, "*bool"),
        "input_desc": (33, "*TensorDescriptor"),
        "output_desc": (34, "*TensorDescriptor"),
    },
    "AttrEntry": {"key": (1, "string"), "value": (2, "AttrDef")},
    "AttrDef": {
        "list": (1, "ListValue"),
        "s": (2, "bytes"),
        "i": (3, "int64"),
        "f": (4, "float"),
        "b": (5, "bool"),
        "t": (12, "TensorDef"),
        "list_list_int": (14, "ListListInt"),
        "dt": (15, "int64"),
    },
    "ListValue": {
        "s": (2, "*bytes"),
        "i": (3, "*int64"),
        "f": (4, "*float"),
        "b": (5, "*bool"),
        "dt": (12, "*int64"),
        "val_type": (20, "int32"),
    },
    "ListListInt": {"list_list_i": (1, "*ListInt")},
    "ListInt": {"list_i": (1, "*int64")},
    "TensorDef": {"desc": (1, "TensorDescriptor"), "data": (2, "bytes")},
    "TensorDescriptor": {
        "dtype": (2, "int32"),
        "shape": (3, "ShapeDef"),
        "layout": (4, "string"),
        "attr": (5, "*AttrEntry"),
        "has_out_attr": (9, "bool"),
        "device_type": (14, "string"),
        "real_dim_cnt": (16, "int64"),
    },
    "ShapeDef": {"dim": (1, "*int64")},
}


def _build_pool() -> Any:
    file: Any = descriptor_pb2.FileDescriptorProto(
        name="ge_ir.proto", package="ge.proto", syntax="proto3"
    )
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, (number, spelled) in fields.items():
            field = message.field.add(name=name, number=number)
            field.label = field.LABEL_REPEATED if spelled[0] == "*" else field.LABEL_OPTIONAL
            if (type_name := spelled.lstrip("*")) in _MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, f".ge.proto.{type_name}"
            else:
                field.type = getattr(field, f"TYPE_{type_name.upper()}")
        if message_name == "AttrDef":
            message.oneof_decl.add(name="value")
            for field in message.field:
                field.oneof_index = 0
    # A pool of our own, because the host may have loaded GE's real descriptors.
    pool: Any = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


_POOL = _build_pool()


def _message(name: str) -> Any:
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(f"ge.proto.{name}"))


ModelDef = _message("ModelDef")
OpDef = _message("OpDef")
TensorDescriptor = _message("TensorDescriptor")
