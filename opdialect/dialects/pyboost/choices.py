"""The choice among the overloads of a public name. `model.choices` says what its words mean."""

from collections.abc import Iterable
from typing import Any, Self

from xdsl.ir import Block, Region
from xdsl.irdl import irdl_op_definition, region_def, traits_def
from xdsl.traits import HasParent, IsolatedFromAbove, IsTerminator, NoTerminator
from xdsl.utils.exceptions import VerifyException

from opdialect.dialects.shapecalc.regions import name_value
from opdialect.dialects.shapecalc.types import OPAQUE
from opdialect.dialects.step import Step, option, verify_members, verify_names
from opdialect.dialects.traits import Declares
from opdialect.model.choices import Parameter, Passing, Signature, is_form, member_forms
from opdialect.model.definition import ABSENT


@irdl_op_definition
class ChoiceOp(Step):
    """Tries its candidates in order. A call that fits none is told why it fails each."""

    name = "pyboost.choice"
    dialect = option(str)
    functions = option(tuple, ())
    """Its names in `functional`."""
    methods = option(tuple, ())
    """Its names as a method of tensors."""
    doc = option(str, "")
    body = region_def("single_block")
    traits = traits_def(Declares(), IsolatedFromAbove(), NoTerminator())

    def verify_step(self) -> None:
        verify_members(self, CandidateOp)
        verify_names(self, "functions")
        verify_names(self, "methods")
        if not (self.functions or self.methods):
            raise VerifyException("a choice needs a name, in 'functions' or in 'methods'")

    @classmethod
    def among(cls, signatures: Iterable[Signature], **options: Any) -> Self:
        return cls.of(regions=[Region(Block(map(CandidateOp.taking, signatures)))], **options)

    @property
    def public_names(self) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
        return self.dialect, self.functions, self.methods

    @property
    def signatures(self) -> list[Signature]:
        return [op.signature for op in self.body.ops if isinstance(op, CandidateOp)]


@irdl_op_definition
class CandidateOp(Step):
    """One overload. A call fits it if every argument finds a `pyboost.match`, and all succeed."""

    name = "pyboost.candidate"
    body = region_def("single_block")
    traits = traits_def(HasParent(ChoiceOp), IsolatedFromAbove())

    def verify_step(self) -> None:
        *matches, forward = [*self.body.ops] or [None]
        if not (isinstance(forward, ForwardOp) and all(type(op) is MatchOp for op in matches)):
            raise VerifyException("a candidate holds pyboost.match, and ends in pyboost.forward")
        sources = [operand.owner for operand in forward.operands]
        if len(sources) != len(matches) or {*sources} != {*matches}:
            raise VerifyException("a candidate forwards each of its matches once")
        passings = [op.passing for op in matches if isinstance(op, MatchOp)]
        is_keyword = [passing == Passing.KEYWORD for passing in passings]
        if is_keyword != sorted(is_keyword) or passings.count(Passing.VARIADIC) > 1:
            raise VerifyException("at most one match is variadic, and those by keyword come last")

    @classmethod
    def taking(cls, signature: Signature) -> Self:
        matches = [*map(MatchOp.taking, signature.parameters)]
        values = [matches[at].results[0] for at in signature.order or range(len(matches))]
        forward = ForwardOp.of(values, operator=signature.operator)
        return cls.of(regions=[Region(Block([*matches, forward]))])

    @property
    def signature(self) -> Signature:
        matches = [op for op in self.body.ops if isinstance(op, MatchOp)]
        forward = self.body.block.last_op
        assert isinstance(forward, ForwardOp)
        positions = {match.results[0]: at for at, match in enumerate(matches)}
        order = [positions[operand] for operand in forward.operands]  # pyright: ignore[reportArgumentType]
        parameters = tuple(match.parameter for match in matches)
        return Signature(forward.operator, parameters, () if order == sorted(order) else (*order,))


@irdl_op_definition
class MatchOp(Step):
    """The next positional argument, or the one under `keyword`, or else the default.

    It fails unless the value has one of the forms in `accepts`, such as `tensor` or `list<int>`.
    With `passing = "keyword"` it takes no positional argument. With `"variadic"` it takes all that
    are left, as one list, if the call fits in no other way.
    """

    name = "pyboost.match"
    keyword = option(str)
    accepts = option(tuple)
    default = option(object, ABSENT)
    passing = option(str, Passing.POSITIONAL.value)
    traits = traits_def(HasParent(CandidateOp))

    def verify_step(self) -> None:
        if self.operands or self.result_types != (OPAQUE,):
            raise VerifyException("pyboost.match has the form () -> opaque")
        if not (self.accepts and all(map(is_form, self.accepts))):
            raise VerifyException('\'accepts\' must list forms, such as "tensor" or "list<int>"')
        if self.passing not in [*Passing]:
            raise VerifyException(f"'passing' is one of {', '.join(Passing)}")
        if self.passing == Passing.VARIADIC and not member_forms(self.accepts):
            raise VerifyException("a variadic match must accept a list")

    @classmethod
    def taking(cls, parameter: Parameter) -> Self:
        name, accepts, default, passing = parameter
        op = cls.of(
            (), [OPAQUE], keyword=name, accepts=accepts, default=default, passing=str(passing)
        )
        name_value(op.results[0], name)
        return op

    @property
    def parameter(self) -> Parameter:
        return Parameter(self.keyword, self.accepts, self.default, self.passing)


@irdl_op_definition
class ForwardOp(Step):
    """Calls the stub of `operator`, and returns what it gives. Without a stub the call fails."""

    name = "pyboost.forward"
    operator = option(str)
    traits = traits_def(HasParent(CandidateOp), IsTerminator())
