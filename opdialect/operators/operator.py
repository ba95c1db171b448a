"""One operator, live: its definition and rules, its class, its verifier and its inference.

Everything is made on first use, since a program uses few of a library's operators.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from xdsl.dialects.irdl import irdl
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import IRDLOperation, OpDef, traits_def
from xdsl.utils.exceptions import VerifyException

from opdialect.model.definition import Definition
from opdialect.model.errors import OperatorError
from opdialect.operators.aliasing import verify_isolation
from opdialect.operators.effects import OperatorEffects
from opdialect.operators.interface import Interface
from opdialect.operators.irdl.reading import Signature
from opdialect.operators.op_class import accessors, op_def
from opdialect.operators.packing import Packed, Recipe
from opdialect.operators.uses import DYNAMIC_ARGS
from opdialect.runtime.dispatch import KernelTable

if TYPE_CHECKING:
    from opdialect.operators.calls import CallInference
    from opdialect.operators.verification import Verifier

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


class OperatorUse(IRDLOperation):
    """Base of every operator's class. Arguments and results are properties of their own name.

    A name that `Operation` has already, such as `name` or `results`, gets a trailing underscore.
    """

    SCHEMA: ClassVar["Schema"]
    DEFAULTS: ClassVar[Mapping[str, Attribute]]
    traits = traits_def(OperatorEffects())

    @classmethod
    def get_irdl_definition(cls) -> OpDef:
        return cls.SCHEMA.op_def

    def __post_init__(self) -> None:
        attributes = self.attributes
        for name, default in self.DEFAULTS.items():
            if name not in attributes and not _is_dynamic(name, attributes):
                attributes[name] = default

    def verify_(self) -> None:
        self.SCHEMA.verify(self)

    def verify(self, verify_nested_ops: bool = True) -> None:
        """Only xDSL's own driver calls this. Ours inserts the clones that this one asks for."""
        super().verify(verify_nested_ops)
        if self.SCHEMA.definition.writes_arguments:
            verify_isolation(self)


def _is_dynamic(name: str, attributes: Mapping[str, Any]) -> bool:
    listed = getattr(attributes.get(DYNAMIC_ARGS), "data", ())
    return isinstance(listed, tuple) and any(getattr(each, "data", None) == name for each in listed)


_TAKEN = frozenset(
    [*dir(OperatorUse), *Operation.__annotations__, *OperatorUse.__annotations__, "name"]
)


class Schema(Interface, Packed):
    def __init__(
        self,
        definition: Definition,
        rule: RegionSource = _no_region,
        gradient: RegionSource = _no_region,
        signature: Signature | None = None,
        is_plain: bool = False,
        kernels: KernelTable | None = None,
    ) -> None:
        super().__init__(definition, signature, is_plain)
        self.kernels = kernels
        """Those attached to this very definition. None if it belongs to no library."""
        self.applied: Mapping[str, Any] = {}
        """The `Operator`s that a gradient rule in Python calls, once it is compiled."""
        self.find_reference: Callable[[Schema], Recipe | None] | None = None
        """Set by its operator, through which another process may be able to find it."""
        self._rule = rule
        self._gradient = gradient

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
        for stale in ("rule", "gradient", "calls", "verifier"):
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
    def op_class(self) -> type[OperatorUse]:
        definition = self.definition
        namespace = {
            "name": definition.op_name,
            "__doc__": definition.doc,
            "SCHEMA": self,
            "DEFAULTS": self.form.defaults,
            **accessors(self.form, _TAKEN),
        }
        return type(f"{definition.class_name}Op", (OperatorUse,), namespace)

    @cached_property
    def op_def(self) -> OpDef:
        return op_def(self.form, OperatorUse.traits)

    @cached_property
    def calls(self) -> "CallInference":
        from opdialect.operators.calls import CallInference

        return CallInference(self, self.rule)

    @cached_property
    def verifier(self) -> "Verifier":
        from opdialect.operators.verification import Verifier

        return Verifier(self.calls)

    def infer(self, /, *arguments: Any, **keywords: Any) -> tuple[Any, ...]:
        """See `Operator.infer`."""
        return self.calls.infer(arguments, keywords)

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
        if found := self.verifier.problems(op):
            raise VerifyException(f"'{self.definition.op_name}': {'; '.join(found)}")
