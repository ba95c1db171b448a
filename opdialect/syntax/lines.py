"""The fast path: a line that differs from an earlier one only in its values is a copy of it.

Nothing here knows any operation's syntax. xDSL's parser reads the first line of each form, and
every line about which there is any doubt, so it alone decides what is valid and words all errors.
A form is the text before and after the operands, with the first character of what follows,
because that is as far as a parser looks ahead. In the generic form the types may differ too.
"""

import re
from typing import Any, NamedTuple

from xdsl.ir import Attribute, Block, Operation, OpResult, SSAValue, SSAValues, Use

from opdialect.diagnostics.locations import OffsetLoc, SourceText
from opdialect.syntax.attributes import AttributeParser
from opdialect.syntax.lexer import BLANK, SUFFIX_ID

_DEFINED = f"{SUFFIX_ID}(?::[1-9][0-9]?)?+"
_USED = f"{SUFFIX_ID}(?:#[0-9][0-9]?(?![0-9]))?+"
_match_line = re.compile(
    f"(?:%({_DEFINED}(?:, %{_DEFINED})*+) = )?+"
    rf"([^%\n]++)(?:%({_USED}(?:, %{_USED})*+))?+(.*+)\n{BLANK}"
    r'(?=[%"}^]|\w++\.|return\b)(?=(.))'
).match
_match_generic = re.compile(r'("[\w.]++"\(\)[^%]*) : \(([^()]*+)\) -> (?:\(([^()]*+)\)|([^()]++))')


class _Form(NamedTuple):
    op_type: type[Operation]
    properties: dict[str, Attribute]
    attributes: dict[str, Attribute]
    operand_types: list[Attribute]
    result_types: list[Attribute]


class LineCopier:
    """Holds the forms seen inside one stack of dialects, which decides what short names mean."""

    def __init__(self, parser: AttributeParser, source: SourceText) -> None:
        self._parser = parser
        self._source = source
        self._forms: dict[tuple[str, str, str], _Form] = {}
        self._untyped_forms: dict[str, _Form] = {}

    def copy_lines(self, block: Block) -> Any:
        """Appends to `block` until a line needs the parser, and gives that line for `learn`."""
        parser, source, forms = self._parser, self._source, self._forms
        text, values, pending = parser.text, parser.ssa_values, parser.forward_ssa_references
        first = position = parser.pos
        last = block._last_op
        new = object.__new__

        while line := _match_line(text, position):
            defined, head, used, tail, ahead = line.groups()
            form = forms.get((head, tail, ahead)) or self._retyped(line)
            if form is None:
                break
            op_type, properties, attributes, operand_types, result_types = form

            operands = _look_up(used, values) if used else ()
            if operands is None or [value._type for value in operands] != operand_types:
                break

            # `Operation.create` and `Block.add_op`, without the checks that cannot fail here.
            op: Any = new(op_type)
            if len(result_types) == 1 and defined and defined.isdigit():
                if defined in values or defined in pending:
                    break
                op.results = SSAValues(result := (OpResult(result_types[0], op, 0),))
                values[defined] = result
            else:
                results = [OpResult(type, op, index) for index, type in enumerate(result_types)]
                if defined and not self._bind(defined, results):
                    break
                op.results = SSAValues(results)
            uses = []
            for index, value in enumerate(operands):
                earlier = value.first_use
                value.first_use = use = Use(op, index, None, earlier)
                if earlier is not None:
                    earlier._prev_use = use
                uses.append(use)
            op._operands = SSAValues(operands)
            op._operand_uses = tuple(uses)
            op.properties = properties.copy()
            op.attributes = attributes.copy()
            op.location = OffsetLoc(source, position)
            op.parent = block
            op._prev_op = last
            if last is None:
                block._first_op = op
            else:
                last._next_op = op
            last = op
            position = line.end()

        if position != first:
            block._last_op = last
            parser.seek(position)
        return line

    def learn(self, line: re.Match[str], op: Operation) -> None:
        """Remembers the form of `op`, if the parser has just read it from exactly this line."""
        parser = self._parser
        defined, head, used, tail, ahead = line.groups()
        if op.regions or op._successors or parser.pos != line.end() or "%" in tail:
            return
        operands = (_look_up(used, parser.ssa_values) if used else None) or []
        if operands != [*op._operands] or (used and not operands) or "//" in head:
            return
        is_generic = head.startswith('"')
        # A custom syntax may reorder its operands, which a repeated operand would hide.
        if not is_generic and len(set(operands)) < len(operands):
            return
        if not isinstance(op.location, OffsetLoc) or (not defined and line[0].startswith("%")):
            return
        types = [value.type for value in operands], [*op.result_types]
        form = _Form(type(op), op.properties.copy(), op.attributes.copy(), *types)
        self._forms[head, tail, ahead] = form
        parts = _match_generic.fullmatch(head + tail)
        if parts and "//" not in parts[0] and self._signature(parts) == types:
            self._untyped_forms[parts[1]] = form

    def _retyped(self, line: re.Match[str]) -> _Form | None:
        _, head, used, tail, ahead = line.groups()
        parts = _match_generic.fullmatch(head + tail)
        known = parts and self._untyped_forms.get(parts[1])
        if not (parts and known) or (used and head.find("(") != len(head) - 1):
            return None
        if (signature := self._signature(parts)) is None:
            return None
        form = self._forms[head, tail, ahead] = _Form(*known[:3], *signature)
        return form

    def _signature(self, parts: re.Match[str]) -> tuple[list[Any], list[Any]] | None:
        if parts[4] and ", " in parts[4]:
            return None
        inputs, outputs = self._types(parts[2]), self._types(parts[3] or parts[4])
        return None if inputs is None or outputs is None else (inputs, outputs)

    def _types(self, spellings: str | None) -> list[Attribute] | None:
        known, types = self._parser.types, []
        for spelling in spellings.split(", ") if spellings else ():
            type = known.get(spelling) or self._parser.plain_tensor(spelling)
            if type is None:
                return None
            types.append(type)
        return types

    def _bind(self, defined: str, results: list[OpResult]) -> bool:
        """Names the results, unless the parser would have anything to say or to patch up."""
        values, pending = self._parser.ssa_values, self._parser.forward_ssa_references
        groups: dict[str, tuple[SSAValue, ...]] = {}
        taken = 0
        for entry in defined.split(", %"):
            name, _, count = entry.partition(":")
            if name in values or name in pending or name in groups:
                return False
            groups[name] = group = tuple(results[taken : (taken := taken + int(count or 1))])
            if not name.isdigit():
                stem, underscore, number = name.rpartition("_")
                for result in group:
                    result._name = stem if underscore and number.isdigit() else name
        if taken != len(results):
            return False
        values.update(groups)
        return True


def _look_up(used: str, values: dict[str, tuple[SSAValue, ...]]) -> list[SSAValue] | None:
    try:
        if "#" not in used:
            return [values[name][0] for name in used.split(", %")]
        entries = (entry.partition("#") for entry in used.split(", %"))
        return [values[name][int(index or 0)] for name, _, index in entries]
    except LookupError:
        return None
