"""Tensors as NumPy arrays, and kernels as Python functions."""

from collections.abc import Sequence
from contextlib import nullcontext

from xdsl.ir import SSAValue

from opdialect.backends.python.source import Condition, FunctionSource, ModuleSource
from opdialect.backends.python.target import NOTHING, Spelling, settle_tuple
from opdialect.dialects import pyboost
from opdialect.dialects.shapecalc.types import TENSOR, Form
from opdialect.model.dtypes import COMPLEXES, FLOATS, INTEGERS
from opdialect.model.kinds import NUMBER_KINDS, Kind
from opdialect.model.python_text import python_tuple

_NEED_NO_CAST = ("list[tensor]", "tuple[tensor]")
_SET_NAMES = {FLOATS: "_FLOATS", INTEGERS: "_INTEGERS", FLOATS + COMPLEXES: "_INEXACT"}


class NumPyTarget:
    def __init__(self, module: ModuleSource) -> None:
        self.module = module

    def annotation(self) -> str:
        return self.module.refer("ndarray")

    def list_annotation(self) -> str:
        return f"{self.module.refer('list')}[{self.annotation()}]"

    def convert(self, function: FunctionSource, op: pyboost.ConvertOp, name: str) -> Spelling:
        later = _later_steps(op.results[0])
        group = next((step for step in later if isinstance(step, pyboost.PromoteOp)), None)

        def statement(converter: str) -> list[str]:
            known = tuple(cast for cast in op.casts if cast not in _NEED_NO_CAST)
            casts = [repr(known)] if known else []
            return [
                f"{name} = {self.module.call(converter, repr(op.argument.keyword), name, *casts)}"
            ]

        if Form.of(op.results[0].type).depth:
            statements = statement("arrays.tensors")
            if "tensor" in op.casts:
                return Spelling(statements)
            members = self.module.call("arguments.tensor_list", repr(op.argument.keyword), name)
            brief = settle_tuple(function, name, "ndarray", members, statements[0])
            return Spelling(statements, None, None if group else brief)
        statements = statement("arrays.group_member" if group else "arrays.tensor")
        tests = [self.module.has_type(name, "ndarray")]
        follows_another = group and _anchor(group) not in (None, later[group])
        if not follows_another and not any(getattr(step, "dtypes", ()) for step in later):
            tests.append(Condition.member(f"{name}.dtype", self.module.refer("dtypes.ANY_DTYPE")))
        return Spelling(statements, tests, Spelling(statements, tests[:1]))

    def check(self, op: pyboost.CheckOp, name: str) -> Spelling:
        keyword = repr(op.argument.keyword)
        check = self.module.call("arrays.check", keyword, name, dtypes=op.dtypes, ranks=op.ranks)
        if Form.of(op.results[0].type).depth:
            return Spelling([check])
        tests = [self._has_dtype(name, op.dtypes)] if op.dtypes else []
        if op.ranks:
            tests.append(Condition.member(f"{name}.ndim", repr(op.ranks)))
        return Spelling([check], tests)

    def promote(self, op: pyboost.PromoteOp, names: Sequence[str]) -> Spelling:
        forms = [Form.of(type) for type in op.operand_types]
        keywords = tuple(pyboost.argument_of(op, index).keyword for index in range(len(names)))
        numbers = tuple(index for index, form in enumerate(forms) if form.element != TENSOR)
        if len(numbers) == len(names):
            return NOTHING
        members = python_tuple(names)
        options = {"numbers": numbers, "written": op.written}
        call = self.module.call("arrays.promote", repr(keywords), members, **options)
        statements = [f"{members[1:-1]} = {call}"]
        if (anchor := _anchor(op)) is None:
            return Spelling(statements)
        tests: list[Condition] = []
        for index, (name, form) in enumerate(zip(names, forms, strict=True)):
            if index != anchor and index not in numbers:
                same = Condition.identical(f"{name}.dtype", f"{names[anchor]}.dtype")
                is_none = Condition.identical(name, "None")
                tests.append(is_none.or_all(same) if form.optional else same)
        if numbers:
            # No number can change these dtypes.
            tests.append(self._has_dtype(names[anchor], FLOATS + COMPLEXES))
        return Spelling(statements, tests)

    def writable(self, keyword: str, value: SSAValue, name: str, always: bool) -> Spelling:
        """Unless it is `always` written, a read-only array is left for the kernel to refuse."""
        check = "arrays.check_writable" if always else "arrays.check_own"
        tests = None if Form.of(value.type).depth else [Condition.of(f"{name}.flags.writeable")]
        return Spelling([self.module.call(check, repr(keyword), name)], tests)

    def dispatch(
        self,
        function: FunctionSource,
        op: pyboost.DispatchOp,
        entry: str,
        arguments: Sequence[str],
        results: Sequence[str],
        written: Sequence[str | None],
    ) -> None:
        call = self.module.call
        # Python reads an attribute much faster than it looks for a method.
        kernel = function.scope.claim("kernel")
        function.add(f"{kernel} = {entry}.kernel")
        self._write_kernel_for_numbers(function, op, entry, kernel, arguments)
        assignment = f"{', '.join(results)} = " if results else ""
        function.wrapped(f"{assignment}{kernel}(", arguments, ")")
        for name, type, argument in zip(results, op.result_types, written, strict=True):
            form = Form.of(type)
            tests = [f"{name} is not None"] if form.optional else []
            if argument:
                tests = [f"{name} is not {argument}"]
                mended = call("arrays.write_back", argument, name)
            elif form.element != TENSOR:
                continue
            elif form.depth:
                mended = call("arrays.result_list", name)
            else:
                # NumPy gives a scalar where a stub gives an array of rank 0.
                tests.append(self.module.has_type(name, "ndarray").fails)
                mended = call("asarray", name)
            with function.block(f"if {' and '.join(tests)}:") if tests else nullcontext():
                function.add(f"{name} = {mended}")

    def _write_kernel_for_numbers(
        self,
        function: FunctionSource,
        op: pyboost.DispatchOp,
        entry: str,
        kernel: str,
        arguments: Sequence[str],
    ) -> None:
        sources = [pyboost.argument_of(op, at) for at in range(len(arguments))]
        positions = [at for at, source in enumerate(sources) if _takes_number(source)]
        if not positions:
            return
        tests = [self.module.has_type(arguments[at], "Converted").holds for at in positions]
        function.wrapped("if (", tests, "):", " or ")
        with function.block():
            keywords = repr(tuple(source.keyword for source in sources))
            alone = tuple(at for at in positions if _may_widen(sources[at]))
            function.add(
                f"{kernel} = {self.module.call('numbers.kernel', entry, keywords, alone=alone)}"
            )

    def write_back(self, function: FunctionSource, keyword: str, given: str, name: str) -> None:
        """Kernels write into the caller's own array."""

    def _has_dtype(self, name: str, dtypes: tuple[str, ...]) -> Condition:
        members = self.module.call("dtypes.dtype_set", *map(repr, dtypes))
        allowed = self.module.constant(_SET_NAMES.get(dtypes, "_DTYPES"), members)
        return Condition.member(f"{name}.dtype", allowed)


def _takes_number(argument: pyboost.ArgumentOp) -> bool:
    return any(
        isinstance(step, pyboost.ConvertOp)
        and step.kind == Kind.TENSOR
        and not NUMBER_KINDS.isdisjoint(step.casts)
        for step in _later_steps(argument.results[0])
    )


def _may_widen(argument: pyboost.ArgumentOp) -> bool:
    """Whether it can be float64, whatever the other arguments are."""
    for step in _later_steps(argument.results[0]):
        is_barred = (
            isinstance(step, pyboost.CheckOp) and step.dtypes and "float64" not in step.dtypes
        )
        if is_barred or isinstance(step, pyboost.PromoteOp):
            return False
    return True


def _anchor(op: pyboost.PromoteOp) -> int | None:
    """The member with whose dtype the quick tests compare those of the others."""
    types = list(op.operand_types)
    has_list = any(Form.of(type).depth for type in types)
    return types.index(TENSOR) if TENSOR in types and not has_list else None


def _later_steps(value: SSAValue) -> dict[pyboost.ArgumentStep | pyboost.PromoteOp, int]:
    """The steps that an argument still goes through, with its position in each."""
    for use in value.uses:
        if isinstance(step := use.operation, pyboost.ArgumentStep | pyboost.PromoteOp):
            return {step: use.index, **_later_steps(step.results[use.index])}
    return {}
