"""xDSL's printer, with each type and attribute spelled once and names that never clash."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from io import StringIO
from typing import Any, NamedTuple

from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    DenseIntOrFPElementsAttr,
    FunctionType,
    NoneAttr,
    TensorType,
    UnitAttr,
    UnregisteredOp,
)
from xdsl.ir import Attribute, Block, Dialect, Operation, SSAValue
from xdsl.printer import Printer as StockPrinter
from xdsl.traits import IsolatedFromAbove, IsTerminator

from opdialect.dialects.literals import quoted
from opdialect.dialects.traits import is_irdl
from opdialect.text import irdl
from opdialect.text.elements import print_dense
from opdialect.text.resources import ResourceTable, resource_section

_ends_in_number = re.compile(r"_[0-9]+$").search


class _Layout(NamedTuple):
    quoted_name: str | None
    """Present if the operation prints in generic form."""
    is_isolated: bool
    """Its values are numbered apart from its siblings'."""
    is_terminator: bool


class _Closing(NamedTuple):
    """A third of the cost of a `contextmanager`, and xDSL opens one for every bracket."""

    write: Callable[[str], None]
    bracket: str

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self.write(self.bracket)


def print_module(op: Operation, dialects: Iterable[Dialect] = (), generic: bool = False) -> str:
    """The text of `op`, then the resources that it uses: its constants' and those of `dialects`."""
    printer = Printer(generic)
    printer.print_op(op)
    printer.print_string("\n")
    printer.print_metadata(dialects)
    return "".join(printer.pieces)


class Printer(StockPrinter):
    """Collects text in `pieces`. Its tables go by identity: hashing xDSL's objects is slow."""

    def __init__(self, generic: bool = False) -> None:
        super().__init__(StringIO(), print_generic_format=generic)
        self.pieces: list[str] = []
        self._write = self.pieces.append  # pyright: ignore[reportAttributeAccessIssue]
        self._names: dict[int, str] = {}
        self._next_number = 0
        self._next_suffix: dict[str, int] = {}
        """Has a key for each hint in scope, innermost last."""
        self._scopes: list[tuple[int, int]] = []
        self._spellings: dict[int, str] = {}
        self._spelled: list[Attribute] = []
        """Keeps each key of `_spellings` from being reused by another object."""
        self._middles: dict[tuple[Any, ...], str] = {}
        self._layouts: dict[type[Operation], _Layout] = {}
        self._resources = ResourceTable()

    def print_resource_handle(self, dialect: str, handle: str) -> None:
        if dialect == "builtin":
            self._write(self._resources.spell(handle))
        else:
            super().print_resource_handle(dialect, handle)

    def print_metadata(self, dialects: Iterable[Dialect]) -> None:
        resources = [("builtin", self._resources.texts())]
        for dialect in dialects:
            keys = self._dialect_resources.get(dialect.name)
            if keys and (table := dialect.get_interface(OpAsmDialectInterface)):
                resources.append((dialect.name, table.build_resources(sorted(keys))))
        self._write(resource_section(resources))

    def print_string(self, text: str, *, indent: int | None = None) -> None:
        if "\n" in text:
            depth = self._indent if indent is None else indent
            text = text.replace("\n", "\n" + "  " * depth)
        self._write(text)

    def delimited(self, start: str, end: str) -> Any:
        self._write(start)
        return _Closing(self._write, end)

    def print_bytes_literal(self, bytestring: bytes) -> None:
        self._write(quoted(bytestring))

    def print_attribute(self, attribute: Attribute) -> None:
        if self.printing_location:
            super().print_attribute(attribute)
        else:
            self._write(self._spellings.get(id(attribute)) or self._spell(attribute))

    def _spell(self, attribute: Attribute) -> str:
        if type(attribute) is TensorType and type(attribute.encoding) is NoneAttr:
            sizes = (size.data for size in attribute.shape.data)
            shape = "".join(["?x" if size == DYNAMIC_INDEX else f"{size}x" for size in sizes])
            text = f"tensor<{shape}{self._spelling(attribute.element_type)}>"
        elif type(attribute) is DenseIntOrFPElementsAttr:
            text = self._captured(partial(print_dense, self), attribute)
        else:
            text = self._captured(super().print_attribute, attribute)
        # Text of several lines depends on the indentation.
        if "\n" not in text:
            self._spellings[id(attribute)] = text
            self._spelled.append(attribute)
        return text

    def _captured(self, write: Callable[[Any], object], what: Any) -> str:
        start = len(self.pieces)
        write(what)
        text = "".join(self.pieces[start:])
        del self.pieces[start:]
        return text

    def print_ssa_value(self, value: SSAValue) -> str:
        name = self._name_of(value)
        self._write(name)
        return name[1:]

    def _name_of(self, value: SSAValue) -> str:
        return self._names.get(id(value)) or self._name(value)

    def _name(self, value: SSAValue) -> str:
        hint = value._name
        if hint and hint.isascii():
            name = f"%{_unused_name(hint, self._next_suffix)}"
        else:
            name = f"%{self._next_number}"
            self._next_number += 1
        self._names[id(value)] = name
        return name

    def _populate_block_name(self, block: Block, block_index: int | None = None) -> None:
        hint = block.name_hint
        if hint and hint.isascii() and not Block.is_default_block_name(hint):
            self._blocks[block] = _unused_name(f"^{hint}", self._next_suffix)[1:]
        else:
            number = self._get_new_valid_block_id() if block_index is None else block_index
            self._blocks[block] = f"bb{number}"

    def enter_scope(self) -> None:
        self._scopes.append((self._next_number, len(self._next_suffix)))

    def exit_scope(self) -> None:
        self._next_number, outer_names = self._scopes.pop()
        for _ in range(len(self._next_suffix) - outer_names):
            self._next_suffix.popitem()

    def print_op(self, op: Operation) -> None:
        quoted_name, is_isolated, _ = self._layout(type(op))
        if op.name == "builtin.unregistered":
            super().print_op(op)
            return
        if op.attributes and is_irdl(type(op)):
            quoted_name = f'"{op.name}"'  # xDSL's custom forms drop attributes.
        self._print_results(op)
        if is_isolated:
            self.enter_scope()
        self._write(quoted_name or op.name)
        if quoted_name:
            self.print_op_with_default_format(op)
        elif op.name in ("func.call", "func.return") and not op.attributes:
            self._print_call_or_return(op)
        elif op.name == "func.func":
            self._print_function(op)
        else:
            op.print(self)
        if is_isolated:
            self.exit_scope()

    def _layout(self, op_type: type[Operation]) -> _Layout:
        return self._layouts.get(op_type) or self._lay_out(op_type)

    def _lay_out(self, op_type: type[Operation]) -> _Layout:
        is_generic = self.print_generic_format or op_type.print is Operation.print
        layout = self._layouts[op_type] = _Layout(
            f'"{op_type.name}"' if is_generic else None,
            op_type.get_trait(IsolatedFromAbove) is not None or op_type.name in irdl.DEFINITIONS,
            op_type.has_trait(IsTerminator, value_if_unregistered=False),
        )
        return layout

    def print_block(
        self, block: Block, print_block_args: bool = True, print_block_terminator: bool = True
    ) -> None:
        if print_block_args:
            self._print_new_line()
            self.print_block_name(block)
            if block.args:
                with self.in_parens():
                    self.print_list(block.args, self.print_block_argument)
            self._write(":")
        end = block.last_op
        if print_block_terminator or not (end and self._layout(type(end)).is_terminator):
            end = None
        self._indent += 1
        self._print_ops(block.first_op, end)
        self._indent -= 1

    def _print_ops(self, op: Any, end: Operation | None) -> None:
        """A generic operation without regions or successors takes one write."""
        newline = "\n" + "  " * self._indent
        write, layouts, middles = self._write, self._layouts, self._middles
        name_of, name = self._names.get, self._name
        spelling_of, spell = self._spellings.get, self._spell
        while op is not end:
            op_type = type(op)
            layout = layouts.get(op_type) or self._lay_out(op_type)
            if layout[0] is None and op.attributes and is_irdl(op_type):
                layout = layout._replace(quoted_name=f'"{op.name}"')  # As in `print_op`.
            if layout[0] is None or op.regions or op._successors:
                write(newline)
                self.print_op(op)
                op = op._next_op
                continue

            if len(op.results) == 1:
                (result,) = op.results
                defined = f"{name_of(id(result)) or name(result)} = "
                outputs = spelling_of(id(result._type)) or spell(result._type)
                if outputs[0] == "(":
                    outputs = self._outputs(op.result_types)
            else:
                defined = self._captured(self._print_results, op)
                outputs = self._outputs(op.result_types)

            used = inputs = ""
            for value in op._operands:
                used += f", {name_of(id(value)) or name(value)}"
                inputs += f", {spelling_of(id(value._type)) or spell(value._type)}"

            quoted_name, middle = layout[0], ""
            properties, attributes = op.properties, op.attributes
            if properties or attributes:
                if op_type.name in irdl.UPSTREAM_PROPERTIES:
                    properties = irdl.upstream_properties(op)
                ids = (*map(id, properties.values()), *map(id, attributes.values()))
                key = (*properties, None, *attributes, ids)
                middle = middles.get(key) or self._spell_middle(op, properties, key)
                if op_type.name == "builtin.unregistered":
                    quoted_name = spelling_of(id(op.op_name)) or spell(op.op_name)
            write(
                f"{newline}{defined}{quoted_name}({used[2:]}){middle} : ({inputs[2:]}) -> {outputs}"
            )
            op = op._next_op

    def _spell_middle(
        self, op: Operation, properties: Mapping[str, Attribute], key: tuple[Any, ...]
    ) -> str:
        attributes = op.attributes
        if isinstance(op, UnregisteredOp):
            attributes = {name: value for name, value in attributes.items() if name != "op_name__"}
        text = f" <{self._dictionary(properties)}>" if properties else ""
        text += f" {self._dictionary(attributes)}" if attributes else ""
        if "\n" not in text:
            self._middles[key] = text
        return text

    def _dictionary(self, attributes: Mapping[str, Attribute]) -> str:
        entries = []
        for name, value in attributes.items():
            spelling = self._spelling(value)
            if not (name.isascii() and name.isidentifier()):
                name = self._captured(self.print_identifier_or_string_literal, name)
            entries.append(name if type(value) is UnitAttr else f"{name} = {spelling}")
        return f"{{{', '.join(entries)}}}"

    def _print_call_or_return(self, op: Any) -> None:
        """xDSL interprets the declarative formats of these two, at ten times the cost."""
        used = ", ".join(map(self._name_of, op._operands))
        inputs = self._types([value._type for value in op._operands])
        if op.name == "func.call":
            outputs = self._outputs([result._type for result in op.results])
            self._write(
                f" {self._spelling(op.properties['callee'])}({used}) : ({inputs}) -> {outputs}"
            )
        elif used:
            self._write(f" {used} : {inputs}")

    def _print_function(self, op: Any) -> None:
        """xDSL drops a declaration's argument attributes, and the brackets of a function result."""
        properties, entry = op.properties, op.regions[0].first_block
        signature, visibility = properties["function_type"], properties.get("sym_visibility")
        self._write(" " if visibility is None else f" {visibility.data} ")
        self.print_symbol_name(properties["sym_name"])
        if entry is None:
            inputs = [*map(self._spelling, signature.inputs.data)]
        else:
            inputs = [
                f"{self._name_of(value)}: {self._spelling(value._type)}" for value in entry.args
            ]
        self._write(f"({self._annotated(inputs, properties.get('arg_attrs', ()))})")
        if "res_attrs" in properties:
            outputs = [*map(self._spelling, signature.outputs.data)]
            self._write(f" -> ({self._annotated(outputs, properties['res_attrs'])})")
        elif signature.outputs.data or entry is None:
            self._write(f" -> {self._outputs(signature.outputs.data)}")
        if op.attributes:
            self._write(f" attributes {self._dictionary(op.attributes)}")
        if entry is not None:
            self._write(" ")
            self.print_region(op.regions[0], print_entry_block_args=False, print_empty_block=False)

    def _annotated(self, texts: list[str], dictionaries: Iterable[Any]) -> str:
        for at, dictionary in zip(range(len(texts)), dictionaries, strict=False):
            texts[at] += f" {self._dictionary(dictionary.data)}" if dictionary.data else ""
        return ", ".join(texts)

    def _spelling(self, attribute: Attribute) -> str:
        return self._spellings.get(id(attribute)) or self._spell(attribute)

    def _types(self, types: Sequence[Attribute]) -> str:
        return ", ".join([*map(self._spelling, types)])

    def _outputs(self, types: Sequence[Attribute]) -> str:
        is_bare = len(types) == 1 and type(types[0]) is not FunctionType
        return self._spelling(types[0]) if is_bare else f"({self._types(types)})"


def _unused_name(hint: str, next_suffix: dict[str, int]) -> str:
    """A hint that ends in a number always gets a suffix, or it would read back as a shorter one."""
    suffix = next_suffix.get(hint, 0)
    if suffix == 0 and not _ends_in_number(hint):
        next_suffix[hint] = 1
        return hint
    suffix = suffix or 1
    next_suffix[hint] = suffix + 1
    return f"{hint}_{suffix}"
