"""Damaged ONNX models."""

import numpy as np
from onnx import ModelProto, helper

from tests.frontends.onnx.test_control_flow import BRANCHES, DOUBLING, REVERSED_ROWS, SUMS
from tests.fuzzing.damage import EDGES, NAMES, damaged_bytes
from tests.onnx_models import function_of, model_of

NETWORK = """g (float[n, 2, 6, 6] x) => (float[n, 4] y, int64[n, 2] best)
    <int64[2] flat = {0, -1}, int64[1] two = {2}, int64[1] one = {1}> {
    c = Conv <pads = [1, 1, 1, 1], strides = [1, 1], group = 1> (x, filter)
    p = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (c)
    t = Transpose <perm = [0, 2, 3, 1]> (p)
    r = Reshape(t, flat)
    m = Gemm <alpha = 0.5, transB = 1> (r, table)
    s = Slice(m, one, end, one)
    a = local.Scaled <by = 2.0> (s)
    u = my.Unknown <mode = "fast"> (a)
    y = LayerNormalization <axis = -1> (a, gain)
    top, best = TopK(y, two)
}"""
SCALED = """Scaled <by> (x) => (y) {
    factor = Constant <value_float : float = @by> ()
    y = Mul(x, factor)
}"""


def samples():
    weights = {
        "filter": np.ones((2, 2, 3, 3), "float32"),
        "table": np.ones((64, 18), "float32"),
        "gain": np.ones(4, "float32"),
        "end": np.int64([5]),
    }
    network = model_of(NETWORK + function_of(SCALED), **weights)
    return [network, *map(model_of, (BRANCHES, DOUBLING, SUMS, REVERSED_ROWS))]


def damaged_encoding(draw, model, folder):
    path = folder / "model.onnx"
    path.write_bytes(damaged_bytes(draw, model.SerializeToString()))
    return path


def damaged_messages(draw, original, folder):
    model = ModelProto()
    model.CopyFrom(original)
    messages = [*messages_in(model)]
    # By kind first, or nearly all changes would go to the many dimensions.
    kind = draw.choice([*dict.fromkeys(map(type, messages)), *[type(model.graph.node[0])] * 3])
    message = draw.choice([each for each in messages if type(each) is kind])
    present = [field for field, _ in message.ListFields()]
    field = draw.choice(present if present and draw.random() < 0.8 else message.DESCRIPTOR.fields)
    damage_field(draw, message, field, messages)
    path = folder / "model.onnx"
    path.write_bytes(model.SerializeToString())
    return path


def messages_in(message):
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for each in value if field.is_repeated else [value]:
                yield from messages_in(each)


def damage_field(draw, message, field, messages):
    value = getattr(message, field.name)
    if draw.random() < 0.1:
        message.ClearField(field.name)
    elif field.is_repeated and value and draw.random() < 0.25:
        del value[draw.randrange(len(value))]
    elif field.message_type:
        others = [each for each in messages if each.DESCRIPTOR is field.message_type]
        replacement = draw.choice(others).SerializeToString() if others else b""
        (value.add() if field.is_repeated else value).ParseFromString(replacement)
    elif not field.is_repeated:
        setattr(message, field.name, stray_value(draw, field, value, messages))
    elif value and draw.random() < 0.7:
        at = draw.randrange(len(value))
        value[at] = stray_value(draw, field, value[at], messages)
    else:
        value.extend([stray_value(draw, field, None, messages)] * draw.choice([1, 1, 70]))


def stray_value(draw, field, old, messages):
    match field.type:
        case field.TYPE_STRING:
            # Another node's operator, or another value's name.
            peers = (each for each in messages if each.DESCRIPTOR is field.containing_type)
            held = [getattr(each, field.name) for each in peers]
            known = [name for each in held for name in each] if field.is_repeated else held
            return draw.choice(known if known and draw.random() < 0.6 else NAMES)
        case field.TYPE_BYTES if old and len(old) % 8 == 0 and draw.random() < 0.8:
            at, number = 8 * draw.randrange(len(old) // 8), np.int64(draw.choice(EDGES))
            return old[:at] + number.tobytes() + old[at + 8 :]
        case field.TYPE_BYTES:
            return draw.randbytes(draw.randrange(9))
        case field.TYPE_FLOAT | field.TYPE_DOUBLE:
            return draw.choice([0.0, -1.0, 1e38, float("inf"), float("nan")])
        case field.TYPE_ENUM:
            return draw.choice(field.enum_type.values).number
        case field.TYPE_INT64:
            return draw.choice(EDGES)
        case _:
            return draw.choice([*helper.get_all_tensor_dtypes(), 0, 99])
