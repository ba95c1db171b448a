"""A `Context` that knows the operators which its input declares, and the built-in libraries."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnregisteredAttr, UnregisteredOp
from xdsl.dialects.irdl import irdl
from xdsl.ir import Attribute, Dialect, Operation, Region, TypeAttribute

from opdialect.diagnostics import Location, Report
from opdialect.diagnostics.locations import location_of
from opdialect.dialects.opdef import OperatorOp
from opdialect.dialects.pyboost import CallOp, StubOp
from opdialect.dialects.shapecalc.regions import CalcOp
from opdialect.model.built_in import BUILT_IN, BUILT_INS
from opdialect.model.validation import mistakes
from opdialect.operators.irdl.constraints import attribute_class
from opdialect.operators.irdl.reading import Signature
from opdialect.operators.operations import outermost_module, program_operations, top_level
from opdialect.operators.operator import OperatorUse, Schema, standalone_dialect
from opdialect.runtime.dispatch import KernelTable

if TYPE_CHECKING:
    from opdialect.operators.functor_calls import FunctorRegistry

LibraryLoader = Callable[[], Mapping[str, Schema]]
"""Gives a library's operators by their symbols."""

SchemaFinder = Callable[[Operation], Schema | None]
"""Gives the operator that an operation uses, directly or through its stub."""

_RESERVED_DIALECTS = ("builtin", "irdl", "opdef", "pyboost", "shapecalc")
_EXTENDED_DIALECTS = ("ge",)
"""Imported schemas join these instead of shadowing them, since a graph is checked against both."""


def remember_kernels(sibling: OperatorOp, kernels: KernelTable | None) -> None:
    """Ties a definition in the IR to the kernels of its library, which its text does not show.

    They ride on its attribute, because that outlives every pass and every copy of the module.
    """
    vars(sibling.payload)["kernels"] = kernels


def declared_attribute_class(op: irdl.TypeOp | irdl.AttributeOp) -> type[Attribute]:
    cls = attribute_class(op)
    # How `operators.pickler` makes the class again.
    cls.RECIPE = lambda: (_last_attribute_class, (standalone_dialect(op),))  # pyright: ignore[reportAttributeAccessIssue]
    return cls


def _last_attribute_class(dialect: irdl.DialectOp) -> type[Attribute]:
    declaration = dialect.body.block.last_op
    assert isinstance(declaration, irdl.TypeOp | irdl.AttributeOp)
    return declared_attribute_class(declaration)


def schema_from_ir(
    dialect: str,
    operation: irdl.OperationOp,
    sibling: OperatorOp | None,
    neighbour: Callable[[str], Schema | None],
) -> Schema:
    signature = Signature(operation)
    if sibling is None:
        return Schema(signature.plain_definition(dialect), signature=signature, is_plain=True)
    return Schema(
        sibling.definition,
        lambda: _runnable(sibling.rule),
        partial(_runnable, sibling.gradient) if sibling.gradient.blocks else None,
        signature,
        kernels=getattr(sibling.payload, "kernels", None),
        body=sibling.body and partial(_runnable, sibling.body),
        neighbour=neighbour,
    )


def _runnable(rule: Region) -> Region | None:
    if rule.first_block is None:
        return None
    if not any(isinstance(op, CalcOp) for op in rule.walk()):
        return rule
    from opdialect.operators.functor_calls import with_calls_inlined

    return with_calls_inlined(rule)


def report_conflict(
    report: Report, name: str, first: Location | None, second: Location | None
) -> None:
    report.error(first, f"'{name}' is defined here, and differently at {second}")
    report.error(second, f"'{name}' is defined here, and differently at {first}")


@dataclass
class OperatorContext(Context):
    """Makes an operator's class when a program first uses it."""

    _libraries: dict[str, LibraryLoader] = field(default_factory=dict[str, LibraryLoader])
    _declared: dict[str, Operation] = field(default_factory=dict[str, Operation])
    """`irdl` operations, types and attributes, by their full names."""
    _siblings: dict[str, OperatorOp] = field(default_factory=dict[str, OperatorOp])
    _schemas: dict[str, Schema] = field(default_factory=dict[str, Schema])
    _adopted: dict[str, Schema] = field(default_factory=dict[str, Schema])
    """Operators that a program uses, though nothing has declared or loaded them."""
    _own_dialects: set[str] = field(default_factory=set[str])
    _replacements: dict[str, Context] = field(default_factory=dict[str, Context])
    """xDSL cannot unload a dialect, so one that replaces another gets a context of its own."""
    find_dialect: Callable[[str], Callable[[], Dialect] | None] | None = None
    """Asked once for each dialect that is needed and unknown."""
    _sought: set[str] = field(default_factory=set[str])

    @classmethod
    def extending(cls, stock: Context) -> "OperatorContext":
        """Starts with the dialects, operations and attributes that `stock` knows."""
        context, stock = cls(stock.allow_unregistered), stock.clone()
        for name in stock.registered_dialect_names:
            context.register_dialect(name, partial(stock.get_dialect, name))
        for dialect in stock.loaded_dialects:
            context.load_registered_dialect(dialect.name)
        for op_type in {*stock.loaded_ops} - {*context.loaded_ops}:
            if not issubclass(op_type, UnregisteredOp):
                context.load_op(op_type)
        loaded = {*context.loaded_types, *context.loaded_attrs}
        for attribute in {*stock.loaded_types, *stock.loaded_attrs} - loaded:
            if not issubclass(attribute, UnregisteredAttr):
                context.load_attr_or_type(attribute)
        return context

    def clone(self) -> "OperatorContext":
        copied = {
            name: part.copy() for name, part in vars(self).items() if isinstance(part, dict | set)
        }
        clone = replace(self, **copied)
        clone._replacements = {name: each.clone() for name, each in self._replacements.items()}
        if "functors" in vars(self):
            clone.functors = type(self.functors)(inherited=self.functors)
        return clone

    @cached_property
    def functors(self) -> "FunctorRegistry":
        """Those that programs can call without declaring them."""
        from opdialect.operators.functor_calls import FunctorRegistry

        return FunctorRegistry()

    def register_library(self, name: str, loader: LibraryLoader) -> None:
        self._libraries[name] = loader

    def load_dialect(self, dialect: Dialect) -> None:
        """It takes the place of a library of its name, or of an earlier state of its own."""
        has_operators = any(hasattr(cls, "SCHEMA") for cls in dialect.operations)
        if has_operators or dialect.name in self._libraries or dialect.name in self._replacements:
            self._replace(dialect.name).load_dialect(dialect)
        else:
            super().load_dialect(dialect)

    def declare(self, op: Operation, report: Report) -> None:
        """Takes in an `irdl.dialect` or an `opdef.operator`."""
        if isinstance(op, OperatorOp):
            self._declare_sibling(op, report)
        elif isinstance(op, irdl.DialectOp):
            if op.sym_name.data in _RESERVED_DIALECTS or "." in op.sym_name.data:
                report.error(
                    location_of(op), f"'{op.sym_name.data}' cannot be the name of a dialect"
                )
                return
            self._shadow(op.sym_name.data)
            for member in op.body.ops:
                if isinstance(member, irdl.OperationOp | irdl.TypeOp | irdl.AttributeOp):
                    self._declare_member(
                        f"{op.sym_name.data}.{member.sym_name.data}", member, report
                    )

    def _shadow(self, dialect: str) -> None:
        if dialect in self._own_dialects or dialect in _EXTENDED_DIALECTS:
            return
        self._own_dialects.add(dialect)
        self._replace(dialect)

    def _replace(self, dialect: str) -> Context:
        """Hides all that is known of a dialect. Its new classes go into the returned context."""
        self._libraries.pop(dialect, None)
        for name in [name for name in self._schemas if name.startswith(f"{dialect}.")]:
            del self._schemas[name]
        self._replacements[dialect] = Context(self.allow_unregistered)
        return self._replacements[dialect]

    def _holder(self, name: str) -> Context:
        """The context that holds a dialect, or an operation or attribute of that full name."""
        dialect, dot, _ = name.partition(".")
        if dot and dialect not in self._sought:
            self._seek(dialect)
        return self._replacements.get(dialect) or cast(Context, super())

    def _seek(self, dialect: str) -> None:
        self._sought.add(dialect)
        known = (*self.registered_dialect_names, *self._libraries, *self._replacements)
        if self.find_dialect and dialect not in known and (load := self.find_dialect(dialect)):
            self.load_dialect(load())

    def _holders(self) -> list[Context]:
        return [cast(Context, super()), *self._replacements.values()]

    @property
    def loaded_dialects(self) -> Iterable[Dialect]:
        return [dialect for holder in self._holders() for dialect in holder.loaded_dialects]

    @property
    def loaded_ops(self) -> Iterable[type[Operation]]:
        return [cls for holder in self._holders() for cls in holder.loaded_ops]

    @property
    def loaded_types(self) -> Iterable[type[TypeAttribute]]:
        return [cls for holder in self._holders() for cls in holder.loaded_types]

    @property
    def loaded_attrs(self) -> Iterable[type[Attribute]]:
        return [cls for holder in self._holders() for cls in holder.loaded_attrs]

    def get_optional_dialect(self, name: str) -> Dialect | None:
        return self._holder(name).get_optional_dialect(name)

    def get_optional_type(self, name: str) -> type[TypeAttribute] | None:
        return self._holder(name).get_optional_type(name)

    def get_optional_attr(self, name: str) -> type[Attribute] | None:
        return self._holder(name).get_optional_attr(name)

    def _declare_member(self, name: str, member: Operation, report: Report) -> None:
        if (earlier := self._declared.setdefault(name, member)) is not member:
            if not _same_ir(earlier, member):
                report_conflict(report, name, location_of(earlier), location_of(member))
        elif isinstance(member, irdl.TypeOp | irdl.AttributeOp):
            self._holder(name).load_attr_or_type(declared_attribute_class(member))

    def _declare_sibling(self, op: OperatorOp, report: Report) -> None:
        name = op.payload.data.op_name
        if (earlier := self._siblings.setdefault(name, op)) is not op:
            if not _same_ir(earlier, op):
                report_conflict(report, name, earlier.definition.location, op.definition.location)
        elif name in self._schemas and name in self._declared:
            report.error(location_of(op), f"'{name}' is defined after its first use")

    def schema(self, name: str) -> Schema | None:
        """The operator whose uses are called `name`, such as `ms.add`."""
        if (known := self._schemas.get(name)) is not None:
            return known
        dialect, _, symbol = name.partition(".")
        if isinstance(operation := self._declared.get(name), irdl.OperationOp):
            sibling = self._siblings.get(name)
            known = schema_from_ir(dialect, operation, sibling, self.schema)
            if sibling is not None and not _is_sound(sibling, known):
                # Its mistakes are reported at the definition, so its uses pass unchecked.
                known = _Unchecked(replace(known.definition, arguments=(), results=()))
        elif dialect in self._libraries:
            known = self._libraries[dialect]().get(symbol)
        else:
            known = getattr(self._holder(name).get_optional_op(name), "SCHEMA", None)
        if known is not None:
            self._schemas[name] = known
        return known or self._adopted_schema(name)

    @property
    def has_adopted(self) -> bool:
        return bool(self._adopted)

    def adopt(self, module: ModuleOp) -> list[Schema]:
        """Takes in the operators that were built into `module` from Python, and returns them."""
        classes = dict.fromkeys(map(type, program_operations(module)))
        used = [cls.SCHEMA for cls in classes if issubclass(cls, OperatorUse)]
        adopted: list[Schema] = []
        for schema in used:
            name = schema.definition.op_name
            if self.schema(name) is None or name not in self._schemas:
                self._adopted[name] = schema
                adopted.append(schema)
        return adopted

    def _adopted_schema(self, name: str) -> Schema | None:
        """An adopted operator, or one that the compiled regions of such an operator call."""
        if name not in self._adopted:
            for caller in [*self._adopted.values()]:
                if name in caller.applied:
                    self._adopted[name] = caller.applied[name].schema
        return self._adopted.get(name)

    def declared(self, name: str) -> Operation | None:
        """The `irdl` operation, type or attribute that the input declares as `name`."""
        return self._declared.get(name)

    def get_optional_op(
        self, name: str, *, dialect_stack: Sequence[str] = ()
    ) -> type[Operation] | None:
        if op_type := self._registered_op(name):
            return op_type
        for enclosing in reversed(dialect_stack):
            if op_type := self._registered_op(f"{enclosing}.{name}"):
                return op_type
        # As in MLIR, a misspelt operator of a known dialect does not pass as unregistered.
        dialect, dot, _ = name.partition(".")
        is_misspelt = dot and (dialect in self._libraries or dialect in self._own_dialects)
        return None if is_misspelt else self._holder(name).get_optional_op(name)

    def _registered_op(self, name: str) -> type[Operation] | None:
        if name in self._declared or name.partition(".")[0] in self._libraries:
            schema = self.schema(name)
            return None if schema is None else schema.op_class
        op_type = self._holder(name).get_optional_op(name)
        return None if op_type is None or issubclass(op_type, UnregisteredOp) else op_type

    def declared_op_names(self) -> Iterator[str]:
        return (name for name, op in self._declared.items() if isinstance(op, irdl.OperationOp))

    def known_op_names(self, near: str) -> Iterator[str]:
        """To suggest for `near`. A foreign library is loaded only if it is meant."""
        yield from (cls.name for cls in self.loaded_ops if not issubclass(cls, UnregisteredOp))
        yield from self.declared_op_names()
        for dialect, load in self._libraries.items():
            is_foreign = dialect in BUILT_INS and dialect != BUILT_IN
            if not is_foreign or near.startswith(f"{dialect}."):
                yield from (f"{dialect}.{symbol}" for symbol in load())


def schema_named(context: Context, name: str) -> Schema | None:
    """As `OperatorContext.schema`, in any context that has the operator's class."""
    if isinstance(context, OperatorContext):
        return context.schema(name)
    return getattr(context.get_optional_op(name), "SCHEMA", None)


def schema_finder(context: Context, module: ModuleOp) -> SchemaFinder:
    members = top_level(outermost_module(module))
    operators = {op.sym_name.data: op.operator for op in members if isinstance(op, StubOp)}

    @cache
    def schema_of_stub(symbol: str) -> Schema | None:
        return schema_named(context, operators[symbol]) if symbol in operators else None

    def schema_of(op: Operation) -> Schema | None:
        if type(op) is CallOp:
            return schema_of_stub(op.callee.root_reference.data)
        return getattr(op, "SCHEMA", None)

    return schema_of


class _Unchecked(Schema):
    def verify(self, op: Operation) -> None:
        pass


def _is_sound(sibling: OperatorOp, schema: Schema) -> bool:
    assert schema.signature is not None
    if any(mistakes(schema.definition)) or any(schema.signature.disagreements(schema.definition)):
        return False
    if not any(region.blocks for region in sibling.regions):
        return True
    from opdialect.rules.analysis import misfits

    try:
        sibling.verify()
    except Exception:  # xDSL's verifiers also assert and index.
        return False
    return not any(any(misfits(each, each is not sibling.rule)) for each in sibling.regions)


def _same_ir(first: Operation, second: Operation) -> bool:
    """Ignores the names of values. xDSL's own comparison ignores their types."""
    return str(first.clone(clone_name_hints=False)) == str(second.clone(clone_name_hints=False))
