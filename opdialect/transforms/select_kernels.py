"""`--select-kernels`: whether a native stub runs a kernel, a body, or its host's own operator."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from opdialect.diagnostics import error_at
from opdialect.dialects import pyboost
from opdialect.dialects.pyboost import Implementation
from opdialect.dialects.step import options_of
from opdialect.model.built_in import BUILT_IN
from opdialect.model.errors import suggest
from opdialect.operators.context import schema_named
from opdialect.operators.operations import top_level


@dataclass(frozen=True)
class SelectKernelsPass(ModulePass):
    """Sets `runs` on each dispatch that lacks it. `kernels` names the operators that have one.

    By default those are the ones with a shape rule, except for composites, collectives and `ms`.
    """

    name = "select-kernels"
    kernels: tuple[str, ...] = ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        stubs = [stub for stub in top_level(op) if isinstance(stub, pyboost.StubOp)]
        functions = {stub.function for stub in stubs}
        for name in self.kernels:
            if name not in functions:
                raise error_at(None, f"there is no stub of '{name}'{suggest(name, functions)}")
        for stub in stubs:
            if stub.dispatch.runs is None:
                select_kernel(stub, self._implementation(ctx, stub))

    def _implementation(self, context: Context, stub: pyboost.StubOp) -> Implementation:
        if stub.function in self.kernels:
            return Implementation.KERNEL
        schema = schema_named(context, stub.operator)
        if schema and schema.definition.dialect == BUILT_IN:
            return Implementation.BUILTIN
        if schema and schema.is_composite:
            return Implementation.BODY
        if self.kernels or stub.rule is None or stub.dispatch.collective:
            return Implementation.BUILTIN
        return Implementation.KERNEL


def select_kernel(stub: pyboost.StubOp, implementation: Implementation) -> None:
    old = stub.dispatch
    options = {name: getattr(old, name) for name in options_of(pyboost.DispatchOp)}
    options["runs"] = implementation.value
    Rewriter.replace_op(old, pyboost.DispatchOp.of(old.operands, old.result_types, **options))
