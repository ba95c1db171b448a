"""Dense constants, read and printed in bulk and bit for bit. xDSL goes element by element."""

import json
import math
import re
from itertools import chain
from typing import Any

from xdsl.dialects.builtin import (
    AnyFloat,
    BytesAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    TensorType,
)
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.utils.lexer import Span

from opdialect.core import limits

_match_literal = re.compile(r"<((?:[^<>/]++|//[^\n]*+)*+)>").match
_is_plain_list = re.compile(
    r"\[(?:[\[\], \n-]++|[0-9]++(?:\.[0-9]++(?:e[+-]?[0-9]++)?)?)*+"
).fullmatch

_LISTED_ELEMENTS = 100
"""As in MLIR, a longer constant prints in hexadecimal."""


def _float_from_bits(parser: AttrParser, bits: Span, type: AnyFloat) -> float:
    """xDSL prints infinity and other floats in hexadecimal, but does not read them back."""
    pattern = int(bits.text, 16)
    if pattern.bit_length() > type.bitwidth:
        parser.raise_error(f"these bits do not fit in {type}", bits)
    return next(type.iter_unpack(pattern.to_bytes(type.compile_time_size, "little")))


class _Element(AttrParser._TensorLiteralElement):
    def to_type(self, parser: AttrParser, type: Any) -> Any:
        if isinstance(type, AnyFloat) and self.span.text.startswith("0x"):
            return _float_from_bits(parser, self.span, type)
        return super().to_type(parser, type)


class ConstantParser(Parser):
    _TensorLiteralElement = _Element  # pyright: ignore[reportAssignmentType]
    _splat_bytes = 0

    def _parse_builtin_densearray_attr(self) -> DenseArrayBase | None:
        start = self.pos
        self.parse_punctuation("<", " in dense array")
        type = self.parse_optional_type()
        if not (isinstance(type, AnyFloat) and self.parse_optional_punctuation(":")):
            self._resume_from(start)
            return super()._parse_builtin_densearray_attr()

        def parse_element() -> float:
            if self._current_token.text.startswith("0x"):
                return _float_from_bits(self, self._consume_token().span, type)
            return self.parse_float()

        values = self.parse_comma_separated_list(self.Delimiter.NONE, parse_element)
        self.parse_punctuation(">", " in dense array")
        return DenseArrayBase.from_list(type, values)

    def parse_dense_int_or_fp_elements_attr(self, type: Any) -> DenseIntOrFPElementsAttr:
        """Reads the type first, since it says how much the literal stands for."""
        literal = _match_literal(self.lexer.input.content, self.pos)
        if literal is None:
            self.raise_error("expected a constant between '<' and '>'")
        self._resume_from(literal.end())
        if type is None:
            self.parse_punctuation(":", " and a type after the constant")
            type = self._parse_dense_literal_type()
        end = self.lexer.previous_end  # pyright: ignore[reportAttributeAccessIssue]
        constant = _from_plain_list(literal[1], type) or self._parse_literal(literal, type)
        self._resume_from(end)
        return constant

    def _parse_literal(self, literal: re.Match[str], type: Any) -> DenseIntOrFPElementsAttr:
        self._resume_from(literal.start() + 1)
        first, size = self._current_token.text, type.element_type.compile_time_size
        self._resume_from(literal.start())
        if first in ("[", ">") or (first.startswith('"') and len(first) != len('"0x"') + 2 * size):
            return super().parse_dense_int_or_fp_elements_attr(type)
        count = math.prod(type.get_shape())
        if self._splat_bytes + count * size > limits.SPLAT_BYTES:
            limit = f"{limits.SPLAT_BYTES >> 20} MiB"
            self.raise_error(f"with this splat, the file's constants pass the limit of {limit}")
        self._splat_bytes += count * size
        one = super().parse_dense_int_or_fp_elements_attr(TensorType(type.element_type, [1]))
        return DenseIntOrFPElementsAttr(type, BytesAttr(one.data.data * count))


def _from_plain_list(text: str, type: Any) -> DenseIntOrFPElementsAttr | None:
    """Decimal numbers in lists are also JSON. Any mistake is left for xDSL to explain."""
    if len(text) < _LISTED_ELEMENTS or not _is_plain_list(text):
        return None
    try:
        values = [json.loads(text)]
        for size in type.get_shape():
            if {*map(len, values)} != {size}:
                return None
            values = [*chain.from_iterable(values)]
        return DenseIntOrFPElementsAttr.from_list(type, values)
    except Exception:
        return None


def print_dense(printer: Printer, constant: DenseIntOrFPElementsAttr) -> None:
    """Finds a splat by its bytes: comparing values is slow, and confuses 0.0 with -0.0."""
    data, count = constant.data.data, len(constant)
    printer.print_string("dense")
    with printer.in_angle_brackets():
        if count == 0:
            pass
        elif data.startswith(memoryview(data)[len(data) // count :]):
            constant._print_one_elem(next(constant.iter_values()), printer)
        elif count > _LISTED_ELEMENTS:
            printer.print_string(f'"0x{data.hex().upper()}"')
        else:
            constant._print_dense_list(constant.get_values(), constant.get_shape(), printer)
    printer.print_string(" : ")
    printer.print_attribute(constant.type)
