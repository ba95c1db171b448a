"""Spells a shape region as Python over concrete values."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

from xdsl.dialects import arith, scf
from xdsl.ir import Block, Operation, Region, SSAValue

from opdialect.dialects.shapecalc import regions, values
from opdialect.dialects.shapecalc.types import FLOAT, INT, NUMBER
from opdialect.model import checked
from opdialect.model.definition import Value
from opdialect.model.dtypes import INT64_MAX, INT64_MIN
from opdialect.model.python_text import Scope, python_literal, python_tuple
from opdialect.rules import arithmetic
from opdialect.rules.analysis import Origins
from opdialect.rules.code import Binding, Code, conditional, infix
from opdialect.rules.constants import constant_value

_LONGEST_INLINED = 72


class RegionWriter:
    """Appends the statements of regions to `lines`.

    `refer` gives the name under which the statements find a builtin, or the module `checked`.
    With a `scope` to claim it in, a value keeps the name that its author gave it.
    A value that is used once, in its own block, is written where it is used.
    """

    comprehensions = True

    def __init__(
        self,
        fresh_name: Callable[[], str] | None = None,
        refer: Callable[[str], str] = str,
        scope: Scope | None = None,
    ) -> None:
        numbers = count()
        self.fresh_name = fresh_name or (lambda: f"v{next(numbers)}")
        self.refer = refer
        self._scope = scope
        self.lines: list[str] = []
        self.code: dict[SSAValue, Code] = {}
        self._budget: str | None = None
        self._in_loop = False

    def write(self, region: Region, arguments: Sequence[str], names: Sequence[str]) -> list[Code]:
        """Runs `region` on the expressions `arguments`, which users know as `names`."""
        self.origins = Origins(region, names)
        self.code.update(zip(region.block.args, map(Code, arguments), strict=True))
        start, self._budget = len(self.lines), None
        results = self.write_block(region.block)
        if self._budget:
            self.lines.insert(start, f"{self._budget} = {self.call('checked.Budget')}")
        return results

    def dtype_of(self, tensor: Code) -> Code:
        """The name of a tensor's dtype. Override it where tensors are arrays."""
        return Code(f"{tensor.within(Binding.ATOM)}.dtype")

    def broadcast(self, op: values.BroadcastOp, left: Code, right: Code) -> Code | None:
        return self.by_meaning(op, left, right)

    def choice(self, op: scf.IfOp, condition: Code, then: Code, otherwise: Code) -> Code:
        """An `scf.if` whose branches are single expressions."""
        return conditional(condition, then, otherwise)

    def write_block(self, block: Block) -> list[Code]:
        """Writes all but the terminator, and returns what that yields."""
        *body, terminator = block.ops
        for op in body:
            self.write_op(op, [self.code[operand] for operand in op.operands])
        return [self.code[operand] for operand in terminator.operands]

    def write_op(self, op: Operation, operands: list[Code]) -> None:
        if (code := self.spell(op, *operands)) is not None:
            self.define(op, code, any(operand.can_fail for operand in operands))

    def define(self, op: Operation, code: Code, operand_can_fail: bool) -> None:
        (result,) = op.results
        code = code._replace(can_fail=code.can_fail or operand_can_fail)
        user = result.get_user_of_unique_use()
        if result.first_use is None:
            if code.can_fail:
                self.lines.append(code.text)
        elif isinstance(op, arith.ConstantOp | values.ConstantOp) or (
            user is not None and user.parent is op.parent and len(code.text) <= _LONGEST_INLINED
        ):
            self.code[result] = code
        else:
            self.code[result] = self.named(code, result)

    def named(self, code: Code, value: SSAValue | None = None) -> Code:
        """Evaluates `code` here and now."""
        if code.text.isidentifier():
            return code
        name = self._variable_for(value)
        self.lines.append(f"{name} = {code}")
        return Code(name)

    def _variable_for(self, value: SSAValue | None) -> str:
        if self._scope and value and value.name_hint:
            return self._scope.claim(value.name_hint)
        return self.fresh_name()

    def eager(self, code: Code) -> Code:
        """For an operand that Python might skip: its failure must still be seen."""
        return self.named(code) if code.can_fail else code

    def call(self, function: str, *arguments: object, can_fail: bool = False) -> Code:
        head, dot, member = function.partition(".")
        spelled = ", ".join(map(str, arguments))
        return Code(f"{self.refer(head)}{dot}{member}({spelled})", can_fail=can_fail)

    def call_checked(self, function: str, *arguments: object, blame: Sequence[SSAValue]) -> Code:
        of = python_literal(self.origins.of(*blame))
        return self.call(f"checked.{function}", *arguments, of, can_fail=True)

    def by_meaning(self, op: values.ValueOp, *operands: Code) -> Code:
        function = op.meaning.__name__
        if op.blamed:
            return self.call_checked(function, *operands, blame=op.blamed)
        return self.call(f"checked.{function}", *operands, can_fail=arithmetic.can_fail(op))

    def literal(self, value: Value) -> Code:
        return Code(python_literal(value, self.refer("float")))

    @contextmanager
    def aside(self, loop: bool = False) -> Iterator[list[str]]:
        """Collects the lines of a nested block."""
        outer = self.lines, self._in_loop
        self.lines, self._in_loop = [], self._in_loop or loop
        yield self.lines
        self.lines, self._in_loop = outer

    def suite(self, header: str, body: Sequence[str]) -> None:
        self.lines += [header, *(f"    {line}" for line in body or ["pass"])]

    def budget(self) -> str:
        self._budget = self._budget or self.fresh_name()
        return self._budget

    def loop_range(self, stop: SSAValue, *start_and_step: str) -> str:
        """A single loop over a list that already exists needs no budget."""
        if start_and_step in ((), ("0", "1")):
            if isinstance(stop.owner, values.LengthOp) and not self._in_loop:
                return self.call("range", self.code[stop]).text
            start_and_step = ()
        return f"{self.budget()}.range({', '.join([self.code[stop].text, *start_and_step])})"

    def spell(self, op: Operation, *operands: Code) -> Code | None:
        """The expression for the result of `op`, or None once it is written as statements."""
        match op, *operands:
            case [arith.ConstantOp() | values.ConstantOp()]:
                return self.literal(constant_value(op))
            case values.ValueOp() as op, *_:
                return self._value(op, operands)
            case arith.CmpiOp() | arith.CmpfOp(), left, right:
                return infix(left, arithmetic.comparison(op) or "", right)
            case arith.SelectOp(), condition, then, otherwise:
                return conditional(condition, self.eager(then), self.eager(otherwise))
            case arith.XOrIOp(), left, Code(text="True"):
                return left.negated()
            case _, left, right if type(op) in arithmetic.LOGICAL:
                return infix(left, arithmetic.LOGICAL[type(op)], self.eager(right))
            case _, left, right if type(op) in arithmetic.BINARY:
                return self._arithmetic(op, left, arithmetic.BINARY[type(op)], right)
            case regions.RequireOp() as op, *_:
                return self._require(op, *operands)
            case scf.IfOp(), condition:
                return self._if(op, condition)
            case scf.ForOp() as op, start, _, step, *initial:
                return self._for(op, start, step, initial)
            case regions.CollectOp(), _:
                return self._collect(op)
        raise NotImplementedError(f"{op.name} has no spelling in Python")

    def _value(self, op: values.ValueOp, operands: Sequence[Code]) -> Code | None:
        match op, *operands:
            case values.ShapeOp(), tensor:
                return Code(f"{tensor.within(Binding.ATOM)}.shape")
            case values.DTypeOp(), number if op.operands[0].type == NUMBER:
                return self.call("checked.number_dtype", number)
            case values.DTypeOp(), tensor:
                return self.dtype_of(tensor)
            case values.ListOp(), *elements:
                return Code(python_tuple([element.text for element in elements]))
            case values.LengthOp(), items:
                return self.call("len", items)
            case values.GetOp(), items, index if _is_loop_index_over(*op.operands):
                return Code(f"{items.within(Binding.ATOM)}[{index}]")
            case values.SliceOp(), items, start, stop:
                return _slice(items, start, stop, op.step)
            case values.ConcatOp(), left, right:
                code = infix(left, "+", right)
                return Code(f"{self.budget()}.grown({code})") if self._in_loop else code
            case values.ContainsOp(), items, value:
                return infix(value, "in", items)
            case values.EqualOp(), left, right:
                return infix(left, "==", right)
            case values.EncodeOp(), text:
                return self.call("tuple", self.call("bytes", text, Code('"utf-8"')))
            case values.SortOp(), items:
                elements = self.call("set", items) if op.unique else items
                return self.call("tuple", self.call("sorted", elements))
            case values.ReduceOp(kind="sum"), items:
                return self.call("sum", items)
            case values.ReduceOp(kind="prod"), items:
                return self.call_checked("product", items, blame=op.blamed)
            case values.ReduceOp(), items:
                nonempty = self.call_checked("nonempty", items, blame=op.blamed)
                return self.call(op.kind, nonempty, can_fail=True)
            case values.ModOp(), left, right:
                return self._arithmetic(op, left, "%", right)
            case values.CastOp(), value:
                return self._cast(op, value)
            case values.SomeOp(), value:
                return value
            case values.IsNoneOp(), value:
                return infix(self.named(value), "is", Code("None"))
            case values.BroadcastOp(), left, right:
                return self.broadcast(op, left, right)
            case [values.DataDependentOp()]:
                return Code("None")
        return self.by_meaning(op, *operands)

    def _arithmetic(self, op: Operation, left: Code, symbol: str, right: Code) -> Code:
        if symbol in ("min", "max"):
            return self.call(symbol, left, right)
        if symbol in ("/", "//", "%") and not _is_positive_literal(right):
            right = self.call_checked("divisor", right, blame=op.operands[1:])
        code = infix(left, symbol, right)._replace(can_fail=right.can_fail)
        if isinstance(op, arith.MuliOp):
            return self.call_checked("int64", code, blame=op.operands)
        return code

    def _cast(self, op: values.CastOp, value: Code) -> Code:
        source, target = op.operands[0].type, op.results[0].type
        if target == INT and source in (FLOAT, NUMBER):
            return self.call_checked("rounded", value, repr(op.rounding), blame=op.blamed)
        return value if target == NUMBER else self.call("int" if target == INT else "float", value)

    def _require(self, op: regions.RequireOp, condition: Code, *shown: Code) -> None:
        message = python_literal(op.message if shown else op.pieces()[0])
        if shown:
            message += f".format({', '.join(self.eager(value).text for value in shown)})"
        failure = f"raise {self.call('checked.OperatorError', message)}"
        self.suite(f"if {condition.negated()}:", [failure])

    def _if(self, op: scf.IfOp, condition: Code) -> Code | None:
        branches: list[tuple[list[str], list[Code]]] = []
        for region in op.regions:
            with self.aside() as lines:
                branches.append((lines, self.write_block(region.block) if region.blocks else []))
        (then_lines, then), (else_lines, otherwise) = branches
        if len(op.results) == 1 and not then_lines and not else_lines:
            code = self.choice(op, condition, then[0], otherwise[0])
            return code._replace(can_fail=then[0].can_fail or otherwise[0].can_fail)
        if not (op.results or then_lines or else_lines or condition.can_fail):
            return None
        names = self.name_all(op.results)
        self.suite(f"if {condition}:", then_lines + _assignment(names, then))
        if else_lines or names:
            self.suite("else:", else_lines + _assignment(names, otherwise))
        return None

    def _for(self, op: scf.ForOp, start: Code, step: Code, initial: Sequence[Code]) -> None:
        index, *carried = self.name_all(op.body.block.args)
        self.lines += _assignment(carried, initial)
        header = f"for {index} in {self.loop_range(op.ub, start.text, step.text)}:"
        with self.aside(loop=True) as body:
            body += _assignment(carried, self.write_block(op.body.block))
        self.suite(header, body)
        self.code.update(zip(op.results, map(Code, carried), strict=True))

    def _collect(self, op: regions.CollectOp) -> Code:
        (index,) = self.name_all(op.body.block.args)
        header = f"for {index} in {self.loop_range(op.operands[0])}"
        with self.aside(loop=True) as body:
            (element,) = self.write_block(op.body.block)
        if self.comprehensions and not body and not op.flatten:
            return self.call("tuple", f"[{element} {header}]", can_fail=element.can_fail)
        collected = self.named(Code("[]"))
        method = "extend" if op.flatten else "append"
        self.suite(f"{header}:", [*body, f"{collected}.{method}({element})"])
        return self.call("tuple", collected)

    def name_all(self, targets: Sequence[SSAValue]) -> list[str]:
        names = [*map(self._variable_for, targets)]
        self.code.update(zip(targets, map(Code, names), strict=True))
        return names


def _slice(items: Code, start: Code, stop: Code, step: int) -> Code:
    from_end, to_end = (0, INT64_MAX) if step > 0 else (-1, INT64_MIN)
    first = "" if start.text == str(from_end) else start.text
    last = "" if stop.text == str(to_end) else stop.text
    stride = f":{step}" if step != 1 else ""
    return Code(f"{items.within(Binding.ATOM)}[{first}:{last}{stride}]")


def _is_positive_literal(code: Code) -> bool:
    digits = code.text.replace(".", "")
    return digits.isdecimal() and int(digits) > 0


def _assignment(names: Sequence[str], sources: Sequence[Code]) -> list[str]:
    return [f"{', '.join(names)} = {', '.join(map(str, sources))}"] if names else []


def _is_loop_index_over(items: SSAValue, index: SSAValue) -> bool:
    """Whether `index` runs from 0 to the length of `items`, and so cannot be out of range."""
    block = index.owner
    if not isinstance(block, Block) or index is not block.args[0]:
        return False
    match block.parent_op():
        case regions.CollectOp() as loop:
            stop = loop.operands[0]
        case scf.ForOp() as loop if isinstance(start := loop.lb.owner, arith.ConstantOp):
            if arithmetic.constant(start) != 0:
                return False
            stop = loop.ub
        case _:
            return False
    return isinstance(stop.owner, values.LengthOp) and stop.owner.operands[0] is items


def compile_region(
    region: Region, names: Sequence[str], writer: RegionWriter | None = None, **scope: Any
) -> Callable[..., tuple[Any, ...]]:
    """A function from the region's arguments to the tuple of what it yields.

    `scope` holds the further names that the statements of a special `writer` use.
    """
    parameters = [f"a{position}" for position in range(len(region.block.args))]
    writer = writer or RegionWriter()
    results = writer.write(region, parameters, names)
    body = [*writer.lines, f"return {python_tuple([result.text for result in results])}"]
    namespace: dict[str, Any] = {"checked": checked, **scope}
    exec("\n    ".join([f"def rule({', '.join(parameters)}):", *body]), namespace)
    return namespace["rule"]
