"""Our conversions beside the recorded results of MindSpore's `op_adapter_util.cc`."""

import json

import numpy as np

from opdialect.dialects.ge.constants import Constant
from opdialect.dialects.ge.conversions import CONVERSIONS
from opdialect.dialects.ge.enums import ENUMS, OPERATOR_FORMATS, io_format
from opdialect.dialects.ge.types import DATA_TYPES, DataType
from opdialect.model.errors import OperatorError
from opdialect.model.spec import TensorSpec
from opdialect.transforms.lower_ge.graph import Graph, Tensor
from opdialect.transforms.lower_ge.routes import claimed_type

REFUSED = "refused"

# Each recorded function as one of ours, with its further operands.
OURS = {
    "cast_int32": ("int32",),
    "cast_int64": ("int64",),
    "cast_float32": ("float",),
    "int->int32": ("int_to_int32",),
    "int->float": ("int_to_float",),
    "int->bool": ("int_to_bool",),
    "float->int": ("float_to_int",),
    "named:pad": ("spatial",),
    "named:stride": ("doubled",),
    "list[int]->str": ("joined",),
    **{f"layout:{layout}": ("in_layout", layout) for layout in ("NHWC", "NCHW", "NDHWC")},
    "int->list[int]": ("int_list",),
    "list[float]->float": ("float_list",),
    "dtype": ("dtype",),
    "list[dtype]": ("dtype_list",),
    **{name: (name,) for name in ENUMS},
    "enum:ij,xy": ("enum", ("ij", "xy")),
    "any_tensor": ("tensor",),
}

# MindSpore 2.10's `TypeId`s, from 30 on.
TYPE_IDS = """Bool Int Int8 Int16 Int32 Int64 UInt UInt8 UInt16 UInt32 UInt64 Float Float16 Float32
    Float64 BFloat16 Float8E4M3FN Float8E5M2 HiFloat8 Double Complex Complex64 Complex128 Int4"""

U64_MAX = {"u64": 2**64 - 1}


def nd(dtype, shape, array):
    return {"dtype": dtype, "format": 2, "shape": shape, "hex": array.tobytes().hex()}


# Every row that we do not reproduce: its function and input, and what we give instead.
DEPARTURES = {
    "narrowing": [
        *((name, 2**32 + 1, REFUSED) for name in ("cast_int32", "int->int32", "int->float")),
        *((name, U64_MAX, REFUSED) for name in ("cast_int32", "cast_int64")),
        *(("cast_float32", {"f64": value}, REFUSED) for value in (1e300, 1e-60)),
        *(("float->int", {"f32": value}, REFUSED) for value in (2.9000001, -2.9000001)),
        ("int->float", 2**24 + 1, REFUSED),
    ],
    "unmapped types": [
        *(("dtype", {"type_id": name}, REFUSED) for name in ("Int", "UInt", "Double", "Complex")),
        ("dtype", 9999, REFUSED),
        *(("list[dtype]", value, REFUSED) for value in (9999, [9999, 9999])),
    ],
    "unchecked enums": [
        *(
            (name, value, REFUSED)
            for name in {*ENUMS} - {"iou_mode"}
            for value in ("anything", True)
        ),
        ("enum:ij,xy", "zz", REFUSED),
    ],
    "constant tensors": [
        ("any_tensor", {"f64": 0.5}, nd(11, [], np.float64(0.5))),
        ("any_tensor", [{"f64": 0.5}], nd(11, [1], np.float64(0.5))),
        ("any_tensor", {"u64": 1}, nd(10, [], np.uint64(1))),
        ("any_tensor", [1, 2, 3, 4], nd(9, [4], np.int64([1, 2, 3, 4]))),
        ("any_tensor", [[1, 2], [3, 4]], nd(9, [2, 2], np.int64([1, 2, 3, 4]))),
        *(("any_tensor", value, REFUSED) for value in (None, [[1, 2], [3]], [[], [1]])),
    ],
    "unchecked lengths": [
        *(("named:pad", value, REFUSED) for value in ([1, 2, 3, 4], [1, 2, 3, 4, 5])),
        ("layout:NHWC", [1, 2, 3, 4, 5], REFUSED),
    ],
    "a false mark": [("no_fold", {"prim": "Add", "no_need_constant_folding": False}, False)],
    "formats": [
        ("io_format", {"prim": "Conv2D", "format": "NHWC"}, "NHWC"),
        ("io_format", {"prim": "ExtractVolumePatches", "format": 1}, "NHWC"),
    ],
}


def decoded(value):
    """Python's int and float stand for MindSpore's int64 and float32."""
    match value:
        case list():
            return tuple(map(decoded, value))
        case {"list": elements}:
            return [*map(decoded, elements)]
        case {"f32": number}:
            return float(number)
        case {"f64": number}:
            return np.float64(number)
        case {"i32": number}:
            return np.int32(number)
        case {"u64": number}:
            return np.uint64(number)
        case {"type_id": name}:
            return 30 + TYPE_IDS.split().index(name)
        case {"type": "Tensor[Int32]"}:
            return Tensor(Graph([], {}), TensorSpec((2,), "int32"))
        case {"type": name}:
            return DATA_TYPES[name.lower()]
    return value


def encoded(value):
    match value:
        case DataType():
            return value.attribute_number
        case Constant():
            number = DATA_TYPES[value.dtype].attribute_number
            return {"dtype": number, "format": 2, "shape": [*value.shape], "hex": value.data.hex()}
        case tuple():
            return [*map(encoded, value)]
    return value


def result(function, given, is_folded):
    if function in OURS:
        name, *further = OURS[function]
        return encoded(CONVERSIONS[name].function(decoded(given), *further))
    if function == "io_format_table":
        return OPERATOR_FORMATS[given] or "format"
    if function == "io_format":
        return io_format((given["prim"],), given.get("io_format"), given.get("format"))
    if function == "no_fold":
        return not is_folded(given.get("no_need_constant_folding"))
    name = given["prim"]
    if name == "Custom" and claimed_type(given) == "Add":
        name = "Add"
    return {"is_custom": name == "Custom", "name_after_is_custom": name}[function]


def is_folded(mark):
    import opdialect

    attributes = "" if mark is None else f"{{no_need_constant_folding = {json.dumps(mark)}}}"
    context = opdialect.new_context()
    module = opdialect.parse(
        f"""func.func @f() -> tensor<f32> {{
          %0 = arith.constant dense<1.0> : tensor<f32>
          %1 = "ms.add"(%0, %0) {attributes} : (tensor<f32>, tensor<f32>) -> tensor<f32>
          return %1 : tensor<f32>
        }}""",
        context,
    )
    opdialect.run_passes(module, "lower-ge", context)
    return '"Add"' not in opdialect.emit(module, "mlir", context)


def same(ours, recorded):
    if isinstance(ours, float) and isinstance(recorded, int | float):
        return np.float32(ours) == np.float32(recorded)
    return ours == recorded


def test_each_row_is_reproduced_or_is_a_listed_departure(rows):
    departures = {
        json.dumps([function, given]): instead
        for kind in DEPARTURES.values()
        for function, given, instead in kind
    }
    recorded_rows = rows("ge/ge-conversions.jsonl")
    wrong = []
    for row in recorded_rows:
        try:
            ours = result(row["fn"], row["in"], is_folded)
        except OperatorError:
            ours = REFUSED
        expected = departures.pop(json.dumps([row["fn"], row["in"]]), row.get("out", REFUSED))
        if not same(ours, expected):
            wrong.append((row, ours))
    assert (len(recorded_rows), wrong, departures) == (410, [], {})
    assert not is_folded(True)
