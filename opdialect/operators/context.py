"""A `Context` that knows the operators which its input declares, and the built-in libraries."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.irdl import irdl
from xdsl.ir import Attribute, Dialect, Operation, Region, TypeAttribute

from opdialect.diagnostics import Location, Report
from opdialect.diagnostics.locations import location_of
from opdialect.dialects.opdef import OperatorOp
from opdialect.dialects.pyboost import CallOp, StubOp
from opdialect.dialects.shapecalc.regions import CalcOp
from opdialect.model.validation import mistakes
from opdialect.operators.irdl.constraints import attribute_class
from opdialect.operators.irdl.reading import Signature
from opdialect.operators.operations import outermost_module, top_level
from opdialect.operators.operator import Schema, standalone_dialect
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


def schema_from_ir(dialect: str, operation: irdl.OperationOp, sibling: OperatorOp | None) -> Schema:
    signature = Signature(operation)
    if sibling is None:
        return Schema(signature.plain_definition(dialect), signature=signature, is_plain=True)
    return Schema(
        sibling.definition,
        lambda: _runnable(sibling.rule),
        lambda: _runnable(sibling.gradient),
        signature,
        kernels=getattr(sibling.payload, "kernels", None),
    )


def _runnable(rule: Region) -> Region | None:
    if not any(isinstance(op, CalcOp) for op in rule.walk()):
        return rule if rule.blocks else None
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
    _own_dialects: set[str] = field(default_factory=set[str])

    def clone(self) -> "OperatorContext":
        copied = {
            name: part.copy() for name, part in vars(self).items() if isinstance(part, dict | set)
        }
        clone = replace(self, **copied)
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
        is_reloaded = any(hasattr(cls, "SCHEMA") for cls in dialect.operations)
        if self._libraries.pop(dialect.name, None) or is_reloaded:
            self._forget(dialect.name)
        super().load_dialect(dialect)

    def adopt(self, other: Context) -> None:
        """Takes in the dialects, operations and attributes that a stock context knows."""
        for name in other._loaded_dialects:
            self._libraries.pop(name, None)
        unloaded = other._registered_dialects.items()
        self._registered_dialects |= {n: load for n, load in unloaded if n not in self._libraries}
        self._loaded_dialects |= other._loaded_dialects
        self._loaded_ops |= other._loaded_ops
        self._loaded_types |= other._loaded_types
        self._loaded_attrs |= other._loaded_attrs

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
        self._libraries.pop(dialect, None)
        self._forget(dialect)

    def _forget(self, dialect: str) -> None:
        self._registered_dialects.pop(dialect, None)
        self._loaded_dialects.pop(dialect, None)
        for table in (self._loaded_ops, self._loaded_types, self._loaded_attrs, self._schemas):
            for name in [name for name in table if name.startswith(f"{dialect}.")]:
                del table[name]

    def _declare_member(self, name: str, member: Operation, report: Report) -> None:
        if (earlier := self._declared.setdefault(name, member)) is not member:
            if not _same_ir(earlier, member):
                report_conflict(report, name, location_of(earlier), location_of(member))
        elif isinstance(member, irdl.TypeOp | irdl.AttributeOp):
            cls = declared_attribute_class(member)
            if issubclass(cls, TypeAttribute):
                self._loaded_types[name] = cls
            else:
                self._loaded_attrs[name] = cls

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
            known = schema_from_ir(dialect, operation, sibling)
            if sibling is not None and not _is_sound(sibling, known):
                # Its mistakes are reported at the definition, so its uses pass unchecked.
                known = _Unchecked(replace(known.definition, arguments=(), results=()))
        elif dialect in self._libraries:
            known = self._libraries[dialect]().get(symbol)
        else:
            known = getattr(self._loaded_ops.get(name), "SCHEMA", None)
        if known is not None:
            self._schemas[name] = known
        return known

    def declared(self, name: str) -> Operation | None:
        """The `irdl` operation, type or attribute that the input declares as `name`."""
        return self._declared.get(name)

    def _get_known_op(self, name: str) -> type[Operation] | None:
        if name not in self._loaded_ops and (schema := self.schema(name)) is not None:
            self._loaded_ops[name] = schema.op_class
        return super()._get_known_op(name)

    def get_optional_op(
        self, name: str, *, dialect_stack: Sequence[str] = ()
    ) -> type[Operation] | None:
        """As in MLIR, a misspelt operator of a known dialect does not pass as unregistered."""
        dialect, dot, _ = name.partition(".")
        if (
            self.allow_unregistered
            and dot
            and (dialect in self._libraries or dialect in self._own_dialects)
        ):
            return self._get_known_op(name)
        return super().get_optional_op(name, dialect_stack=dialect_stack)

    def known_op_names(self) -> Iterator[str]:
        yield from self._loaded_ops
        yield from (name for name, op in self._declared.items() if isinstance(op, irdl.OperationOp))
        for dialect, load in self._libraries.items():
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
    if not (sibling.rule.blocks or sibling.gradient.blocks):
        return True
    from opdialect.rules.analysis import misfits

    try:
        sibling.verify()
    except Exception:  # xDSL's verifiers also assert and index.
        return False
    return not any(misfits(sibling.rule)) and not any(misfits(sibling.gradient, True))


def _same_ir(first: Operation, second: Operation) -> bool:
    """Ignores the names of values. xDSL's own comparison ignores their types."""
    return str(first.clone(clone_name_hints=False)) == str(second.clone(clone_name_hints=False))
