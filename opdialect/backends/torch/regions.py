"""Spells rules, bodies and gradient rules on torch tensors, whose sizes may be symbolic.

`runtime.torch.symbolic` says why Python's own `==`, `and`, `max` and `int` will not do.
"""

from collections.abc import Callable, Sequence

from xdsl.dialects import arith, scf
from xdsl.ir import Block, Operation

from opdialect.backends.python.source import FunctionSource, ModuleSource
from opdialect.dialects.opdef.regions import ApplyOp
from opdialect.dialects.shapecalc import regions, values
from opdialect.dialects.shapecalc.types import BOOL, INT, Form
from opdialect.model.python_text import python_literal
from opdialect.rules.code import Binding, Code, conditional
from opdialect.rules.python import RegionWriter

RUNTIME = "opdialect.runtime.torch"

_SYMBOLIC = {
    "min": "least",
    "max": "greatest",
    "set": "distinct",
    "int": "as_int",
    "float": "as_float",
}

Caller = Callable[[str, Sequence[str]], str]
"""Spells a call of the operator of some name."""


def runtime(module: ModuleSource, path: str) -> str:
    """How `module` writes a member of the runtime, such as `steps.promote`."""
    return module.refer(path, RUNTIME)


class SymbolicWriter(RegionWriter):
    def __init__(self, function: FunctionSource, caller: Caller | None = None) -> None:
        self._module, self._caller = function.module, caller
        super().__init__(function.temporary, self._refer, function.scope)

    def _refer(self, name: str) -> str:
        if name == "checked":
            return runtime(self._module, "symbolic")
        return self._module.refer(name)

    def call(self, function: str, *arguments: object, can_fail: bool = False) -> Code:
        function = f"checked.{_SYMBOLIC[function]}" if function in _SYMBOLIC else function
        can_fail = can_fail or any(isinstance(each, Code) and each.can_fail for each in arguments)
        return super().call(function, *arguments, can_fail=can_fail)

    def dtype_of(self, tensor: Code) -> Code:
        return Code(f"{runtime(self._module, 'steps.NAMES')}[{super().dtype_of(tensor)}]")

    def write_op(self, op: Operation, operands: list[Code]) -> None:
        if not isinstance(op, ApplyOp):
            return super().write_op(op, operands)
        assert self._caller is not None
        call = self._caller(op.operator, [each.text for each in operands])
        names = self.name_all(op.results)
        self.lines.append(f"{', '.join(names)} = {call}" if names else call)
        for name, type in zip(names, op.result_types, strict=True):
            if Form.of(type).depth:
                # A function's lists of tensors are lists, and a region's are tuples.
                self.lines.append(f"{name} = {runtime(self._module, 'steps.as_tuple')}({name})")
        return None

    def spell(self, op: Operation, *operands: Code) -> Code | None:
        match op, *operands:
            case values.ShapeOp(), tensor:
                return self.call("tuple", f"{tensor.within(Binding.ATOM)}.shape")
            case values.EqualOp(), left, right if _holds_sizes(op):
                return self.call("checked.equal", left, right)
            case values.ContainsOp(), items, value if _holds_sizes(op):
                return self.call("checked.contains", items, value)
            case arith.XOrIOp(), left, Code(text="True"):
                return self.call("checked.negation", left)
            case arith.AndIOp(), left, right:
                return self._conditional(left, self.eager(right), Code("False"))
            case arith.OrIOp(), left, right:
                return self._conditional(left, Code("True"), self.eager(right))
            case arith.SelectOp(), condition, then, otherwise if op.results[0].type == BOOL:
                return self._conditional(condition, self.eager(then), self.eager(otherwise))
            case regions.RequireOp() as op, condition, *shown:
                return self._requirement(op, condition, shown)
        return super().spell(op, *operands)

    def choice(self, op: scf.IfOp, condition: Code, then: Code, otherwise: Code) -> Code:
        if op.results[0].type == BOOL:
            return self._conditional(condition, then, otherwise)
        return super().choice(op, condition, then, otherwise)

    def _conditional(self, condition: Code, then: Code, otherwise: Code) -> Code:
        if otherwise.text == "False":
            return self.call("checked.both", condition, f"lambda: {then}")
        if then.text == "True":
            return self.call("checked.either", condition, f"lambda: {otherwise}")
        return conditional(condition, then, otherwise)

    def _requirement(self, op: regions.RequireOp, condition: Code, shown: Sequence[Code]) -> None:
        message = python_literal(op.message if shown else op.pieces()[0])
        if shown:
            hints = [self.call("checked.shown", self.eager(value)).text for value in shown]
            message += f".format({', '.join(hints)})"
        failure = f"raise {self.call('checked.OperatorError', message)}"
        self.suite(f"if not {self.call('checked.holds', condition)}:", [failure])


def _holds_sizes(op: Operation) -> bool:
    form = Form.of(op.operands[0].type)
    return form.element == INT and form.depth > 0


class GradientWriter(SymbolicWriter):
    """Puts each step under a test of whether any gradient that it leads to is needed."""

    def __init__(self, function: FunctionSource, caller: Caller, block: Block, needed: str) -> None:
        super().__init__(function, caller)
        self._block, self._needed = block, needed

    def write_block(self, block: Block) -> list[Code]:
        if block is not self._block:
            return super().write_block(block)
        *steps, end = block.ops
        serves = _gradients_served(block)
        # The backward pass runs only if some gradient is needed.
        everything = frozenset(range(len(end.operands)))
        open_test = None
        for op in steps:
            with self.aside() as lines:
                self.write_op(op, [self.code[operand] for operand in op.operands])
            if lines and serves[op] == everything:
                self.lines, open_test = self.lines + lines, None
            elif lines:
                test = " or ".join(f"{self._needed}[{at}]" for at in sorted(serves[op]))
                if test != open_test:
                    self.lines.append(f"if {test}:")
                self.lines, open_test = self.lines + [f"    {line}" for line in lines], test
        results = [self.code[operand] for operand in end.operands]
        return [
            code
            if code.text == "None" or len(results) == 1
            else conditional(Code(f"{self._needed}[{at}]"), code, Code("None"))
            for at, code in enumerate(results)
        ]


def _gradients_served(block: Block) -> dict[Operation, frozenset[int]]:
    """For each step, the results that depend on it. A write or a check counts for all."""
    *steps, end = block.ops
    everything = frozenset(range(len(end.operands)))
    if any(isinstance(op, ApplyOp) and op.writes for op in block.walk()):
        return dict.fromkeys(steps, everything)
    serves: dict[Operation, frozenset[int]] = {}
    for op in reversed(steps):
        served: set[int] = set()
        for use in (use for result in op.results for use in result.uses):
            user = block.find_ancestor_op_in_block(use.operation)
            assert user is not None
            served |= {use.index} if user is end else serves[user]
        serves[op] = frozenset(served) or everything
    return serves
