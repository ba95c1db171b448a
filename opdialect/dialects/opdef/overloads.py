"""Public names that stand for several operators."""

from typing import Self

from xdsl.ir import Block, Region
from xdsl.irdl import irdl_op_definition, region_def, traits_def
from xdsl.traits import IsolatedFromAbove, NoTerminator
from xdsl.utils.exceptions import VerifyException

from opdialect.diagnostics.locations import located, location_of
from opdialect.dialects.step import Step, option, verify_members, verify_names
from opdialect.dialects.traits import Declares
from opdialect.model.overloads import Overload, OverloadSet


@irdl_op_definition
class OverloadOp(Step):
    """One operator of an `opdef.overloads`.

    A caller gives the arguments from the first of `keyword_only` on by keyword, and may give the
    members of the list `variadic` one by one.
    """

    name = "opdef.overload"
    operator = option(str)
    keyword_only = option(tuple, ())
    variadic = option(str, None)
    is_function = option(bool, True)
    is_method = option(bool, False)
    """Whether it is a method of tensors, on a host that allows those."""

    def verify_step(self) -> None:
        if self.operands or self.results or not isinstance(self.parent_op(), OverloadsOp):
            raise VerifyException("opdef.overload stands in opdef.overloads, and has no values")
        verify_names(self, "keyword_only")

    @classmethod
    def holding(cls, overload: Overload) -> Self:
        op = cls.of(
            operator=overload.operator,
            keyword_only=overload.keyword_only,
            variadic=overload.variadic,
            is_function=overload.is_function,
            is_method=overload.is_method,
        )
        return located(op, overload.location)

    @property
    def overload(self) -> Overload:
        flags = self.is_function, self.is_method
        return Overload(self.operator, self.keyword_only, self.variadic, *flags, location_of(self))


@irdl_op_definition
class OverloadsOp(Step):
    """A public name of a dialect. A call of it runs the first overload that its arguments fit."""

    name = "opdef.overloads"
    dialect = option(str)
    function = option(str)
    aliases = option(tuple, ())
    doc = option(str, "")
    body = region_def("single_block")
    traits = traits_def(Declares(), IsolatedFromAbove(), NoTerminator())

    def verify_step(self) -> None:
        verify_members(self, OverloadOp)
        verify_names(self, "aliases")

    @classmethod
    def holding(cls, overloads: OverloadSet) -> Self:
        op = cls.of(
            regions=[Region(Block(map(OverloadOp.holding, overloads.overloads)))],
            dialect=overloads.dialect,
            function=overloads.name,
            aliases=overloads.aliases,
            doc=overloads.doc,
        )
        return located(op, overloads.location)

    @property
    def overload_set(self) -> OverloadSet:
        members = tuple(op.overload for op in self.body.ops if isinstance(op, OverloadOp))
        options = self.aliases, self.doc
        return OverloadSet(self.dialect, self.function, members, *options, location_of(self))
