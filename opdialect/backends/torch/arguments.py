"""Spells the steps on an operator's arguments, where tensors are PyTorch's."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from opdialect.backends.python.source import Condition, FunctionSource
from opdialect.backends.torch.regions import runtime
from opdialect.dialects import pyboost
from opdialect.dialects.pyboost.argument_steps import argument_steps
from opdialect.dialects.shapecalc.types import TENSOR, Form
from opdialect.model.definition import Argument, Definition
from opdialect.model.kinds import Kind
from opdialect.model.python_text import python_tuple

_QUICK_TYPES = {Kind.BOOL: "bool", Kind.FLOAT: "float", Kind.STRING: "str", Kind.ENUM: "str"}
"""Kinds of which every value of one Python type is valid."""


class ArgumentWriter:
    """Each step rebinds the parameter of its argument."""

    def __init__(
        self, function: FunctionSource, definition: Definition, parameters: Sequence[str]
    ) -> None:
        self.function, self.module = function, function.module
        self.definition = definition
        self.parameters = parameters
        self.block, _ = argument_steps(definition)
        self._device: str | None = None
        self._grouped = {name for group in definition.dtype_groups for name in group}

    def write_conversions(self, keep_numbers: bool = False, device: str | None = None) -> None:
        """With `keep_numbers`, a number that meets a tensor in a dtype group stays a number.

        A call in a region knows its `device`, and is trusted: the region's compiler has checked
        what it passes.
        """
        is_trusted, self._device = device is not None, device
        for op in self.block.ops:
            match op:
                case pyboost.HandleOp():
                    name = self._name(op)
                    self.function.add(f"{name} = {self._step('handle', repr(op.handler), name)}")
                case pyboost.ConvertOp() if op.kind == Kind.TENSOR:
                    self._convert_tensor(op, is_trusted)
                case pyboost.ConvertOp():
                    self._convert_other(op, is_trusted)
                case pyboost.PromoteOp():
                    self._promote(op, keep_numbers)
                case _:
                    pass

    def write_checks(self) -> None:
        for op in self.block.ops:
            if isinstance(op, pyboost.CheckOp):
                argument, name = self._argument(op), self._name(op)
                if argument.kind is Kind.TENSOR:
                    self._check_tensor(op, argument, name)
                else:
                    self._check_other(op, argument, name)

    def _argument(self, op: pyboost.Step, operand: int = 0) -> Argument:
        return self.definition.arguments[pyboost.argument_of(op, operand).position]

    def _name(self, op: pyboost.Step, operand: int = 0) -> str:
        return self.parameters[pyboost.argument_of(op, operand).position]

    def _step(self, function: str, *arguments: object, **keywords: object) -> str:
        options = [f"{key}={value}" for key, value in keywords.items() if value]
        spelled = ", ".join([*map(str, arguments), *options])
        return f"{runtime(self.module, f'steps.{function}')}({spelled})"

    def _is_tensor(self, name: str) -> Condition:
        return Condition.of(
            self.module.call("isinstance", name, self.module.refer("Tensor", "torch"))
        )

    def _write_unless(
        self, tests: Sequence[Condition], statements: Sequence[str], optional: str | None = None
    ) -> None:
        """Skips `statements` if there are tests and all hold, or if the `optional` is None."""
        conditions = [f"{optional} is not None"] if optional else []
        if len(tests) == 1:
            conditions.append(tests[0].fails)
        elif tests:
            conditions.append(f"not ({' and '.join(test.holds for test in tests)})")
        if not conditions:
            self.function.add(*statements)
            return
        with self.function.block(f"if {' and '.join(conditions)}:"):
            self.function.add(*statements)

    def _convert_tensor(self, op: pyboost.ConvertOp, is_trusted: bool) -> None:
        argument, name = self._argument(op), self._name(op)
        keyword, is_grouped = repr(argument.name), argument.name in self._grouped
        optional = name if argument.optional else None
        if is_trusted and (not op.casts or (is_grouped and op.casts == ("number",))):
            return
        statements = (
            [self._step("check_own", keyword, name)] if argument.written and op.casts else []
        )
        if argument.depth:
            statements.append(f"{name} = {self._step('tensors', keyword, name, casts=op.casts)}")
            self._write_unless([], statements, optional)
            return
        if is_grouped or not op.casts:
            converted = self._step("weak_tensor", keyword, name, casts=op.casts)
        else:
            pairs = zip(self.definition.arguments, self.parameters, strict=True)
            others = [each for port, each in pairs if port.kind is Kind.TENSOR and each != name]
            converted = self._step(
                "tensor",
                keyword,
                name,
                casts=op.casts,
                beside=python_tuple(others),
                device=self._device,
                wide=not argument.dtypes or "float64" in argument.dtypes,
            )
        tests = [self._is_tensor(name)]
        if not is_trusted:
            tests.append(Condition.member(f"{name}.dtype", runtime(self.module, "steps.NAMES")))
        self._write_unless(tests, [*statements, f"{name} = {converted}"], optional)

    def _convert_other(self, op: pyboost.ConvertOp, is_trusted: bool) -> None:
        argument, name = self._argument(op), self._name(op)
        kind = repr(str(op.kind))
        call = self._step(
            "convert", repr(argument.name), name, kind, depth=argument.depth, casts=op.casts
        )
        quick = _QUICK_TYPES.get(argument.kind)
        if is_trusted:
            is_int = argument.kind.base is Kind.INT or argument.kind is Kind.NUMBER
            quick = "int" if is_int else "str" if argument.kind is Kind.DTYPE else quick
        if argument.depth:
            quick = "tuple" if is_trusted and argument.kind.base is Kind.INT else None
        tests = [self.module.has_type(name, quick)] if quick else []
        self._write_unless(tests, [f"{name} = {call}"], name if argument.optional else None)

    def _promote(self, op: pyboost.PromoteOp, keep_numbers: bool) -> None:
        positions = range(len(op.operands))
        members = [self._argument(op, at) for at in positions]
        names = [self._name(op, at) for at in positions]
        numbers = tuple(at for at in positions if not _is_tensor_value(op.operands[at]))
        if len(numbers) == len(names):
            return
        call = self._step(
            "promote",
            repr(tuple(each.name for each in members)),
            python_tuple(names),
            numbers=numbers,
            written=op.written,
            keep_numbers=keep_numbers,
            device=self._device,
        )
        tests = self._promotion_tests(members, names, keep_numbers)
        self._write_unless(tests, [f"{python_tuple(names)[1:-1]} = {call}"])

    def _promotion_tests(
        self, members: Sequence[Argument], names: Sequence[str], keep_numbers: bool
    ) -> list[Condition]:
        """They hold only if the group has one dtype already."""
        tensors = [
            (each, name) for each, name in zip(members, names, strict=True) if each.is_operand
        ]
        (first, anchor), *others = tensors
        if first.optional or any(each.depth for each, _ in tensors):
            return []
        is_inexact = Condition.member(f"{anchor}.dtype", runtime(self.module, "steps.INEXACT"))
        tests = [self._is_tensor(anchor)] if first.takes_number else []
        for member, name in others:
            same = [self._is_tensor(name)] if member.takes_number else []
            same.append(Condition.identical(f"{name}.dtype", f"{anchor}.dtype"))
            if member.takes_number and keep_numbers and not member.optional:
                choice = f"({same[1].holds} if {same[0].holds} else {is_inexact.holds})"
                same = [Condition.of(choice)]
            tests += [Condition.identical(name, "None").or_all(*same)] if member.optional else same
        if len(tensors) < len(members) or not tests:
            tests.append(is_inexact)  # No number can change these dtypes.
        return tests

    def _check_tensor(self, op: pyboost.CheckOp, argument: Argument, name: str) -> None:
        check = self._step("check", repr(argument.name), name, dtypes=op.dtypes, ranks=op.ranks)
        tests = []
        if op.dtypes:
            dtype = f"{runtime(self.module, 'steps.NAMES')}[{name}.dtype]"
            tests.append(Condition.member(dtype, f"{{{', '.join(map(repr, op.dtypes))}}}"))
        if op.ranks:
            tests.append(Condition.member(f"{name}.ndim", repr(op.ranks)))
        self._write_unless(
            [] if argument.depth else tests, [check], name if argument.optional else None
        )

    def _check_other(self, op: pyboost.CheckOp, argument: Argument, name: str) -> None:
        keyword = repr(argument.name)
        if op.minimum is not None or op.maximum is not None:
            bounds = map(self.module.literal, (op.minimum, op.maximum))
            self.function.add(self._step("check_range", keyword, name, *bounds))
        if op.choices:
            self.function.add(self._step("check_choice", keyword, name, repr(op.choices)))


def _is_tensor_value(value: SSAValue) -> bool:
    return Form.of(value.type).element == TENSOR
