"""`--select-kernels`: whether a native stub runs the user's kernel or its host's own operator."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from opdialect.diagnostics import error_at
from opdialect.dialects import pyboost
from opdialect.dialects.step import options_of
from opdialect.model.built_in import BUILT_IN
from opdialect.model.errors import suggest
from opdialect.operators.context import schema_named
from opdialect.operators.operations import top_level


@dataclass(frozen=True)
class SelectKernelsPass(ModulePass):
    """Sets `builtin` on each dispatch that lacks it. `kernels` names the operators that have one.

    By default those are the operators with a shape rule, except for collectives and those of `ms`.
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
            if stub.dispatch.builtin is None:
                select_kernel(stub, self._has_kernel(ctx, stub))

    def _has_kernel(self, context: Context, stub: pyboost.StubOp) -> bool:
        if self.kernels:
            return stub.function in self.kernels
        schema = schema_named(context, stub.operator)
        is_hosts_own = schema is not None and schema.definition.dialect == BUILT_IN
        return stub.rule is not None and not stub.dispatch.collective and not is_hosts_own


def select_kernel(stub: pyboost.StubOp, has_kernel: bool) -> None:
    old = stub.dispatch
    options = {name: getattr(old, name) for name in options_of(pyboost.DispatchOp)}
    options["builtin"] = not has_kernel
    Rewriter.replace_op(old, pyboost.DispatchOp.of(old.operands, old.result_types, **options))
