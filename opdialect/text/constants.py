"""Constants: `dense`, `sparse` and `array`, read in bulk and bit for bit."""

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
    FloatAttr,
    IntegerAttr,
    IntegerType,
    ShapedType,
    i64,
)

from opdialect.dialects.constants import Element, bytes_from_hex, is_element
from opdialect.model import limits
from opdialect.model.errors import counted
from opdialect.text.base_parser import BaseParser
from opdialect.text.elements import LISTED_ELEMENTS, bools, from_raw, is_bool, parse_element

_match_literal = re.compile(r'<((?:[^<>/"]++|"[^"\n]*+"|//[^\n]*+)*+)>').match
_is_plain_list = re.compile(
    r"\[(?:[\[\], \n-]++|[0-9]++(?:\.[0-9]++(?:e[+-]?[0-9]++)?)?)*+"
).fullmatch
_is_bool_list = re.compile(r"\[(?:[\[\], \n]++|true|false)*+").fullmatch
_match_wide_float = re.compile(r"-?[0-9][\w.+-]*+\s*+:\s*+(f80|f128)(?![\w$.])").match


class ConstantParser(BaseParser):
    _expanded_bytes = 0

    def parse_optional_builtin_int_or_float_attr(self) -> IntegerAttr | FloatAttr | None:
        if wide := _match_wide_float(self.text, self.pos):
            self.raise_error(_unsupported(wide[1]))
        return super().parse_optional_builtin_int_or_float_attr()

    def parse_dense_array(self) -> DenseArrayBase:
        self.parse_punctuation("<", " in dense array")
        start, type = self.pos, self.parse_type()
        if not (is_element(type) and isinstance(type, IntegerType | AnyFloat)) or _is_padded(type):
            self.raise_error(f"dense arrays of {type} are not supported", start)
        elements: list[bytes] = []
        if self.parse_optional_punctuation(":"):
            elements = self.parse_comma_separated_list(
                self.Delimiter.NONE, lambda: parse_element(self, type)
            )
        self.parse_punctuation(">", " in dense array")
        return DenseArrayBase(type, BytesAttr(b"".join(elements)))

    def parse_dense_int_or_fp_elements_attr(self, type: Any) -> DenseIntOrFPElementsAttr:
        literal, type, end = self._look_ahead(type)
        element, shape = type.element_type, [*type.get_shape()]
        data = _from_plain_list(literal[1], type)
        if data is None:
            self.seek(literal.start(1))
            is_empty = self.token.text == ">" and 0 in shape
            data = b"" if is_empty else self._parse_elements(element, shape)
            self.parse_punctuation(">", " after the elements")
        self.seek(end)
        return DenseIntOrFPElementsAttr(type, BytesAttr(data))

    def parse_sparse(self) -> DenseIntOrFPElementsAttr:
        """xDSL has no sparse attribute, so this gives the dense one that has the same elements."""
        literal, type, end = self._look_ahead(None)
        element, shape = type.element_type, [*type.get_shape()]
        size = element.compile_time_size
        self.seek(literal.start(1))
        data = bytearray(self._repeated(bytes(size), math.prod(shape)))
        if self.token.text != ">":
            offsets = self._parse_offsets(shape)
            self.parse_punctuation(",", " between the indices and the values")
            values = self._parse_elements(element, [len(offsets)])
            # As in MLIR, the first value for an index counts.
            for at, offset in reversed([*enumerate(offsets)]):
                data[offset * size : (offset + 1) * size] = values[at * size : (at + 1) * size]
        self.parse_punctuation(">", " after the values")
        self.seek(end)
        return DenseIntOrFPElementsAttr(type, BytesAttr(bytes(data)))

    def _parse_offsets(self, shape: list[int]) -> list[int]:
        """A sparse constant's indices, each as the place of its element in row-major order."""
        start, rank = self.pos, len(shape)
        data, listed = self._parse_list(i64)
        numbers = [*i64.iter_unpack(data)]
        if not listed:
            indices = [numbers * rank]
        elif listed[1:] == [rank] or (len(listed) == 1 and rank == 1):
            indices = [numbers[at * rank : (at + 1) * rank] for at in range(listed[0])]
        else:
            self.raise_error(
                f"expected a list of indices with {counted(rank, 'number')} each", start
            )
        offsets: list[int] = []
        for index in indices:
            offset = 0
            for position, size in zip(index, shape, strict=True):
                if not 0 <= position < size:
                    self.raise_error(f"the index {index} is outside the shape {shape}", start)
                offset = offset * size + position
            offsets.append(offset)
        return offsets

    def _look_ahead(self, type: Any) -> tuple[re.Match[str], Any, int]:
        """The literal, its type and where that ends. The type says how to read the literal."""
        literal = _match_literal(self.text, self.pos)
        if literal is None:
            self.raise_error("expected a constant between '<' and '>'")
        self.seek(literal.end())
        if type is None:
            self.parse_punctuation(":", " and a type after the constant")
            start, type = self.pos, self.parse_type()
            if not isinstance(type, ShapedType) or any(size < 0 for size in type.get_shape()):
                self.raise_error("a constant needs a type with a static shape", start)
        if not is_element(element := getattr(type, "element_type", None)):
            self.raise_error(_unsupported(element), literal.start())
        return literal, type, self.previous_end

    def _parse_elements(self, type: Element, shape: list[int]) -> bytes:
        """Nested lists, a string of hex digits, or one element that stands for all."""
        start, count = self.pos, math.prod(shape)
        if (digits := self.parse_optional_str_literal()) is not None:
            try:
                data = from_raw(bytes_from_hex(digits), type, count)
            except ValueError as error:
                self.raise_error(str(error), start)
        else:
            data, listed = self._parse_list(type)
            if listed and listed != shape:
                self.raise_error(f"these elements have the shape {listed}, not {shape}", start)
        is_splat = len(data) != count * type.compile_time_size
        return self._repeated(data, count, start) if is_splat else data

    def _parse_list(self, type: Element) -> tuple[bytes, list[int]]:
        """The elements and their shape."""
        start = self.pos
        members = self.parse_optional_comma_separated_list(
            self.Delimiter.SQUARE, lambda: self._parse_list(type)
        )
        if members is None:
            return parse_element(self, type), []
        inner = members[0][1] if members else []
        if any(shape != inner for _, shape in members):
            self.raise_error("the members of this list differ in shape", start)
        return b"".join([data for data, _ in members]), [len(members), *inner]

    def _repeated(self, element: bytes, count: int, start: int | None = None) -> bytes:
        if self._expanded_bytes + len(element) * count > limits.SPLAT_BYTES:
            limit = f"{limits.SPLAT_BYTES >> 20} MiB"
            message = f"once this is expanded, the file's constants pass the limit of {limit}"
            self.raise_error(message, start)
        self._expanded_bytes += len(element) * count
        return element * count


def _is_padded(type: IntegerType | AnyFloat) -> bool:
    """xDSL packs an i24 into four bytes, but counts an array's elements as if it took three."""
    return type.size != type.compile_time_size


def _unsupported(type: object) -> str:
    return f"constants of {type} are not supported; use numbers of up to 64 bits"


def _from_plain_list(text: str, type: Any) -> bytes | None:
    """Decimal numbers in lists are also JSON. Any mistake is left for the parser to explain."""
    element = type.element_type
    is_plain = _is_bool_list if is_bool(element) else _is_plain_list
    if len(text) < LISTED_ELEMENTS or not is_plain(text):
        return None
    try:
        values = [json.loads(text)]
        for size in type.get_shape():
            if {*map(len, values)} != {size}:
                return None
            values = [*chain.from_iterable(values)]
        if is_bool(element):
            return bools(bytes(values), element)
        return DenseIntOrFPElementsAttr.from_list(type, values).data.data
    except Exception:
        return None
