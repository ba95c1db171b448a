"""Parses a model without copying its large tensors out of the file.

Protobuf's parser copies every byte. So it gets the file's messages without their large data,
and each of those tensors gets a note of where in the file its bytes are.
"""

from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError
from onnx import ModelProto, StringStringEntryProto, TensorProto, helper

from opdialect.model.errors import OperatorError
from opdialect.model.limits import ONNX_MESSAGE_NESTING

SMALLEST_MAPPED = 4096
"""Bytes. Anything smaller is copied, which costs less than keeping track of it."""

_SPAN_KEY = "opdialect.span"
_VARINT, _FIXED64, _LENGTH_DELIMITED, _FIXED32 = 0, 1, 2, 5
_LAID_OUT_AS_ARRAYS = {
    TensorProto.DESCRIPTOR.fields_by_name[name]
    for name in ("raw_data", "float_data", "double_data")
}


def parse_model(file: memoryview) -> ModelProto:
    """Raises `DecodeError`."""
    return ModelProto.FromString(_without_large_data(file, 0, len(file), ModelProto.DESCRIPTOR, 0))


def checked_text(field: str | bytes) -> str:
    """Protobuf gives bytes for a text field that is not UTF-8."""
    if isinstance(field, bytes):
        raise OperatorError(f"the name {field!r} is not UTF-8")
    return field


def span_of(tensor: TensorProto) -> slice | None:
    """Where in the model's file the tensor's bytes are, if `parse_model` has left them there."""
    for entry in tensor.external_data:
        if entry.key == _SPAN_KEY:
            field, start, end = entry.value.split(":")
            if field not in ("raw_data", helper.tensor_dtype_to_field(tensor.data_type)):
                raise ValueError(f"its element type is not that of {field}")
            return slice(int(start), int(end))
    return None


def _without_large_data(file: memoryview, start: int, end: int, message: Any, depth: int) -> bytes:
    if depth > ONNX_MESSAGE_NESTING:
        raise DecodeError("its messages nest too deeply")
    pieces: list[bytes | memoryview] = []
    copied = start
    for number, field_start, content, field_end in _large_fields(file, start, end):
        field = message.fields_by_number.get(number)
        if field in _LAID_OUT_AS_ARRAYS:
            note = StringStringEntryProto(
                key=_SPAN_KEY, value=f"{field.name}:{content}:{field_end}"
            )
            replacement = TensorProto(external_data=[note]).SerializeToString()
        elif field is not None and field.message_type is not None:
            inner = _without_large_data(file, content, field_end, field.message_type, depth + 1)
            replacement = _varint(number << 3 | _LENGTH_DELIMITED) + _varint(len(inner)) + inner
        else:
            continue
        pieces += file[copied:field_start], replacement
        copied = field_end
    return b"".join([*pieces, file[copied:end]])


def _large_fields(file: memoryview, at: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """The number of each, and where it starts, where its content starts and where it ends."""
    while at < end:
        start = at
        key, at = _read_varint(file, at, end)
        if (wire_type := key & 7) == _LENGTH_DELIMITED:
            length, content = _read_varint(file, at, end)
            at = content + length
            if length >= SMALLEST_MAPPED and at <= end:
                yield key >> 3, start, content, at
        elif wire_type == _VARINT:
            _, at = _read_varint(file, at, end)
        elif wire_type in (_FIXED32, _FIXED64):
            at += 4 if wire_type == _FIXED32 else 8
        else:
            raise DecodeError(f"byte {start} starts no field")
        if at > end:
            raise DecodeError(f"it is cut short in the field at byte {start}")


def _read_varint(file: memoryview, start: int, end: int) -> tuple[int, int]:
    """The number, and the position after it."""
    value = 0
    for at in range(start, min(end, start + 10)):
        value |= (file[at] & 0x7F) << 7 * (at - start)
        if file[at] < 0x80:
            return value, at + 1
    raise DecodeError(f"the number at byte {start} has no end")


def _varint(value: int) -> bytes:
    groups = bytearray()
    while value >= 0x80:
        groups.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*groups, value])
