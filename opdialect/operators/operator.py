"""One operator, live: its definition and rules, its class, its verifier and its inference.

Everything is made on first use, since a program uses few of a library's operators.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from xdsl.dialects.irdl import irdl
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import OpDef
from xdsl.utils.exceptions import VerifyException

from opdialect.model.definition import ABSENT, Definition
from opdialect.model.errors import OperatorError, counted, suggest
from opdialect.operators.irdl.reading import Signature
from opdialect.operators.memo import remember
from opdialect.operators.op_class import OperatorUse, op_class, op_def
from opdialect.operators.packing import Packed, Recipe
from opdialect.operators.uses import UseForm
from opdialect.runtime.dispatch import KernelTable

if TYPE_CHECKING:
    from opdialect.operators.calls import Calls
    from opdialect.operators.witness import Witnesses

RegionSource = Callable[[], Region | None]


def _no_region() -> None:
    return None


def standalone_dialect(member: Operation) -> irdl.DialectOp:
    """A copy of an IRDL definition, last in a dialect with the types that it may refer to."""
    dialect = member.parent_op()
    assert isinstance(dialect, irdl.DialectOp)
    types = [op for op in dialect.body.ops if isinstance(op, irdl.TypeOp | irdl.AttributeOp)]
    members = [op.clone() for op in (*types, member)]
    return irdl.DialectOp(dialect.sym_name, Region(Block(members)))


class Schema(Packed):
    def __init__(
        self,
        definition: Definition,
        rule: RegionSource = _no_region,
        gradient: RegionSource = _no_region,
        signature: Signature | None = None,
        is_plain: bool = False,
        kernels: KernelTable | None = None,
    ) -> None:
        self.definition = definition
        self.signature = signature
        """The IRDL that a user wrote, which may constrain more than the definition does."""
        self.is_plain = is_plain
        """Whether that IRDL stands alone, and so has upstream's meaning and unknown effects."""
        self.kernels = kernels
        """Those attached to this very definition. None if it belongs to no library."""
        self.applied: Mapping[str, Any] = {}
        """The `Operator`s that a gradient rule in Python calls, once it is compiled."""
        self.find_reference: Callable[[Schema], Recipe | None] | None = None
        """Set by its operator, through which another process may be able to find it."""
        self._rule = rule
        self._gradient = gradient
        self._verified: dict[tuple[Any, ...], object] = {}

    @cached_property
    def rule(self) -> Region | None:
        """The shape region. It may belong to a module, so clone it to use it elsewhere."""
        return self._rule()

    @cached_property
    def gradient(self) -> Region | None:
        return self._gradient()

    def attach(
        self, rule: RegionSource | None = None, gradient: RegionSource | None = None
    ) -> None:
        self._rule = rule or self._rule
        self._gradient = gradient or self._gradient
        if rule:
            self.forget_regions()
        vars(self).pop("gradient", None)

    def forget_regions(self) -> None:
        """They are compiled again when they are next needed."""
        self._verified.clear()
        for stale in ("rule", "gradient", "calls", "_witnesses"):
            vars(self).pop(stale, None)

    def pickled_reference(self) -> Recipe | None:
        return self.find_reference(self) if self.find_reference else None

    def __getstate__(self) -> tuple[Any, ...]:
        dialect = self.signature and standalone_dialect(self.signature.op)
        return self.definition, self.rule, self.gradient, dialect, self.is_plain, self.kernels

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        definition, rule, gradient, dialect, is_plain, kernels = state
        signature = dialect and Signature(dialect.body.block.last_op)
        self.__init__(definition, lambda: rule, lambda: gradient, signature, is_plain, kernels)

    @cached_property
    def form(self) -> UseForm:
        return UseForm(self.definition)

    @cached_property
    def op_class(self) -> type[OperatorUse]:
        return op_class(self)

    @cached_property
    def op_def(self) -> OpDef:
        return op_def(self)

    @cached_property
    def calls(self) -> "Calls":
        from opdialect.operators.calls import Calls

        return Calls(self)

    @cached_property
    def _witnesses(self) -> "Witnesses":
        from opdialect.operators.witness import Witnesses

        return Witnesses(self)

    def bind(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Sequence[Any]:
        """One value for each argument, from a call's positions, keywords and the defaults."""
        declared = self.definition.arguments
        if len(arguments) > len(declared):
            raise OperatorError(f"takes {counted(len(declared), 'argument')}, got {len(arguments)}")
        bound, used = list(arguments), 0
        for argument in declared[len(arguments) :]:
            if argument.name in keywords:
                used += 1
            bound.append(keywords.get(argument.name, argument.default))
        if used < len(keywords):
            names = [argument.name for argument in declared]
            stray = next(name for name in keywords if name not in names[len(arguments) :])
            if stray in names:
                raise OperatorError(f"'{stray}' is given twice")
            raise OperatorError(f"there is no argument '{stray}'{suggest(stray, names)}")
        for argument, value in zip(declared, bound, strict=True):
            if value is ABSENT:
                raise OperatorError(f"'{argument.name}' is missing")
        return bound

    def infer(self, /, *arguments: Any, **keywords: Any) -> tuple[Any, ...]:
        """See `Operator.infer`."""
        return self.calls.infer(arguments, keywords)

    def arguments_of(self, op: Operation) -> list[Any]:
        """For each argument of a use, or of a call of its stub: an SSA value, a tuple of them, or
        a plain value, with defaults filled in but handlers and casts not yet applied."""
        return self.form.arguments_of(op)

    def result_values(self, op: Operation, value_of: Callable[[SSAValue], Any]) -> Sequence[Any]:
        """The results of a use, as values of `rules.partial`, from those of its operands."""
        return self.calls.result_values(self.arguments_of(op), value_of)

    def build(
        self,
        arguments: Sequence[Any] = (),
        keywords: Mapping[str, Any] = {},
        result_types: Sequence[Attribute | Sequence[Attribute] | None] | None = None,
        value_of: Callable[[SSAValue], Any] | None = None,
    ) -> OperatorUse:
        """A new use. Tensors are SSA values, and any other argument may be one.

        `result_types` has one entry for each result; without it they are inferred.
        """
        try:
            given = self.bind(arguments, keywords)
            operands, attributes = self.form.spell(given)
            if result_types is None:
                result_types = self.calls.result_types(given, value_of)
        except OperatorError as error:
            raise error.within(self.definition.name) from None
        flat = self.form.results.join(result_types, attributes)
        return self.op_class.create(operands=operands, result_types=flat, attributes=attributes)

    def verify(self, op: Operation) -> None:
        """Uses that share their types and attributes share their verdict."""
        parts = [operand._type for operand in op._operands]
        count = len(parts)
        parts += [result._type for result in op.results]
        parts += op.attributes.values()
        key = (count, *op.attributes, *map(id, parts))
        is_bare = not (
            op.regions or op._successors or (op.properties and type(op) is self.op_class)
        )
        if is_bare and key in self._verified:
            return
        if found := (self._witnesses if is_bare else self.calls).problems(op):
            raise VerifyException(f"'{self.definition.op_name}': {'; '.join(found)}")
        if is_bare:
            # Holding the parts keeps their identities from being reused.
            remember(self._verified, key, parts)
