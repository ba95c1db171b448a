"""The elements of a constant, between xDSL's bytes and MLIR's text.

The two store an integer alike only if it has 8, 16, 32 or 64 bits. MLIR 21 packs eight bools into
a byte, and takes three bytes for an i24; xDSL has a byte for each bool, and four for an i24.
"""

import math
from collections.abc import Sequence
from typing import TypeGuard

from xdsl.dialects.builtin import (
    AnyFloat,
    ComplexType,
    DenseIntOrFPElementsAttr,
    IntegerType,
    Signedness,
    i64,
)
from xdsl.printer import Printer
from xdsl.utils.mlir_lexer import MLIRTokenKind

from opdialect.dialects.constants import Element, Number, is_splat
from opdialect.model.errors import counted
from opdialect.text.base_parser import BaseParser

LISTED_ELEMENTS = 100
"""As in MLIR, a longer constant prints in hexadecimal."""

_BITS_OF_BYTE = [bytes(byte >> bit & 1 for bit in range(8)) for byte in range(256)]


def parse_element(parser: BaseParser, type: Element) -> bytes:
    if not isinstance(type, ComplexType):
        return _parse_number(parser, type)
    parser.parse_punctuation("(", " before the two parts of a complex number")
    real = _parse_number(parser, type.element_type)
    parser.parse_punctuation(",", " between the two parts of a complex number")
    imaginary = _parse_number(parser, type.element_type)
    parser.parse_punctuation(")", " after the two parts of a complex number")
    return real + imaginary


def _parse_number(parser: BaseParser, type: Number) -> bytes:
    start = parser.pos
    if is_bool(type) and (truth := parser.parse_optional_boolean()) is not None:
        return bools(bytes([truth]), type)
    is_negative = parser.parse_optional_punctuation("-") is not None
    token = parser.token
    if token.kind is MLIRTokenKind.INTEGER_LIT:
        value = int(token.text, 16 if token.text.startswith("0x") else 10)
    elif token.kind is MLIRTokenKind.FLOAT_LIT and isinstance(type, AnyFloat):
        value = float(token.text)
    else:
        parser.raise_error(f"expected an element of type {type}")
    parser.advance()

    if not isinstance(type, AnyFloat):
        integer = int(-value if is_negative else value)
        stored = type if isinstance(type, IntegerType) else i64
        if (normalized := stored.normalized_value(integer)) is None:
            parser.raise_error(f"{integer} is out of range for {type}", start)
        return stored.pack([normalized])
    if not token.text.startswith("0x"):
        return type.pack([type.round(-float(value) if is_negative else float(value))])
    if is_negative or int(value).bit_length() > type.bitwidth:
        parser.raise_error(f"these bits do not fit in {type}", start)
    return int(value).to_bytes(type.compile_time_size, "little")


def is_bool(type: Element) -> TypeGuard[IntegerType]:
    return isinstance(type, IntegerType) and type.bitwidth == 1


def bools(truths: bytes, type: IntegerType) -> bytes:
    """From a byte each that is true unless it is zero. xDSL's true is -1, except in a ui1."""
    true = b"\x01" if type.signedness.data is Signedness.UNSIGNED else b"\xff"
    return truths.translate(b"\x00" + true * 255)


def from_raw(raw: bytes, type: Element, count: int) -> bytes:
    """All `count` elements or, for a splat, one. The length tells whose layout `raw` has."""
    if is_bool(type):
        return bools(_truths(raw, count), type)
    number, parts = (type.element_type, 2) if isinstance(type, ComplexType) else (type, 1)
    sizes = [number.compile_time_size]
    if isinstance(number, IntegerType):
        sizes.insert(0, math.ceil(number.bitwidth / 8))
    for size in sizes:
        if len(raw) in (parts * size * count, parts * size):
            return _integers(raw, size, number) if _has_odd_width(number) else raw
    given, needed = counted(len(raw), "byte"), parts * sizes[0] * count
    raise ValueError(
        f"this has {given}, but {counted(count, 'element')} of {type} must have {needed}"
    )


def _truths(raw: bytes, count: int) -> bytes:
    """One byte for up to eight bools is MLIR's. We never wrote so few in hexadecimal."""
    packed_size = math.ceil(count / 8)
    if len(raw) == count:
        return raw
    if len(raw) == packed_size:
        return b"".join([_BITS_OF_BYTE[byte] for byte in raw])[:count]
    if raw in (b"\x00", b"\x01", b"\xff"):
        return raw
    raise ValueError(
        f"this has {counted(len(raw), 'byte')}, but {counted(count, 'bool')} must have "
        f"{packed_size} with a bit each, or {count} with a byte each"
    )


def _integers(raw: bytes, size: int, type: IntegerType) -> bytes:
    """MLIR pads with zeros, and xDSL with the sign."""
    padded = (int.from_bytes(raw[at : at + size], "little") for at in range(0, len(raw), size or 1))
    return type.pack([type.get_normalized_value(bits % 2**type.bitwidth) for bits in padded])


def _has_odd_width(type: Element) -> TypeGuard[IntegerType]:
    return isinstance(type, IntegerType) and type.bitwidth not in (8, 16, 32, 64)


def print_dense(printer: Printer, constant: DenseIntOrFPElementsAttr) -> None:
    """Hexadecimal is only for the types that MLIR and xDSL store alike. Both read any list."""
    data, type = constant.data.data, constant.get_element_type()
    number = type.element_type if isinstance(type, ComplexType) else type
    size = type.compile_time_size
    printer.print_string("dense")
    with printer.in_angle_brackets():
        if is_splat(constant):
            _print_element(printer, data[:size], type)
        elif len(constant) > LISTED_ELEMENTS and not _has_odd_width(number):
            printer.print_string(f'"0x{data.hex().upper()}"')
        elif data:
            shape = constant.get_shape() if constant.shape_is_complete else [len(constant)]
            _print_list(printer, data, type, shape)
    printer.print_string(" : ")
    printer.print_attribute(constant.type)


def _print_list(printer: Printer, data: bytes, type: Element, shape: Sequence[int]) -> None:
    if not shape:
        _print_element(printer, data, type)
    elif len(shape) == 1 and is_bool(type):  # Masks are long.
        printer.print_string(f"[{', '.join(['true' if byte else 'false' for byte in data])}]")
    else:
        step = len(data) // shape[0]
        members = (data[at : at + step] for at in range(0, len(data), step))
        with printer.in_square_brackets():
            printer.print_list(members, lambda each: _print_list(printer, each, type, shape[1:]))


def _print_element(printer: Printer, data: bytes, type: Element) -> None:
    if isinstance(type, ComplexType):
        half = len(data) // 2
        with printer.in_parens():
            _print_element(printer, data[:half], type.element_type)
            printer.print_string(",")
            _print_element(printer, data[half:], type.element_type)
    elif is_bool(type):
        printer.print_string("true" if any(data) else "false")
    elif not isinstance(type, AnyFloat):
        printer.print_int(type.unpack(data, 1)[0])
    elif math.isnan(value := type.unpack(data, 1)[0]):
        printer.print_string(f"0x{data[::-1].hex()}")  # A Python float would lose its payload.
    else:
        printer.print_float(value, type)
