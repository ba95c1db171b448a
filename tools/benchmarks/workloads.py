"""Valid, varied `ms` programs of any size, as text. The same arguments give the same text."""

from collections.abc import Callable, Iterator
from random import Random
from typing import NamedTuple


class _Value(NamedTuple):
    name: str
    shape: tuple[int, int]
    element: str

    @property
    def type(self) -> str:
        return f"tensor<{self.shape[0]}x{self.shape[1]}x{self.element}>"


class _Call(NamedTuple):
    operator: str
    operands: list[_Value]
    attributes: str
    shape: tuple[int, int]


def _line(result: _Value, call: _Call) -> str:
    names = ", ".join(operand.name for operand in call.operands)
    types = ", ".join(operand.type for operand in call.operands)
    attributes = f" {{{call.attributes}}}" if call.attributes else ""
    return f'{result.name} = "ms.{call.operator}"({names}){attributes} : ({types}) -> {result.type}'


def _function(name: str, arguments: list[_Value], body: list[str], result: _Value) -> str:
    parameters = ", ".join(f"{argument.name}: {argument.type}" for argument in arguments)
    lines = "".join(f"  {line}\n" for line in [*body, f"return {result.name} : {result.type}"])
    return f"func.func @{name}({parameters}) -> {result.type} {{\n{lines}}}\n"


def _draw_call(random: Random, x: _Value, of_shape: Callable[[int, int], _Value]) -> _Call:
    rows, columns = x.shape
    match random.randrange(10):
        case 0 | 1:
            return _Call(random.choice(["relu", "tanh"]), [x], "", x.shape)
        case 2 | 3:
            other = of_shape(random.choice([1, rows]), columns)
            return _Call(random.choice(["add", "mul"]), [x, other], "", x.shape)
        case 4 | 5:
            alpha = f"alpha = {random.randint(1, 4)}"
            return _Call("add_ext", [x, of_shape(rows, columns)], alpha, x.shape)
        case 6:
            width = random.choice(_SIZES)
            return _Call("matmul_ext", [x, of_shape(columns, width)], "", (rows, width))
        case 7:
            return _Call("softmax", [x], f"axis = array<i64: {random.choice([0, -1])}>", x.shape)
        case 8:
            return _Call("sum_ext", [x], "dim = array<i64: 1>, keepdim = true", (rows, 1))
        case _:
            return _Call("transpose", [x], "input_perm = array<i64: 1, 0>", (columns, rows))


_SIZES = (1, 2, 3, 4, 8, 16, 24, 32, 64, 128)
_ELEMENTS = ("f16", "f32", "f64")


def varied(count: int) -> str:
    """One function of `count` operations: nine operators over 300 types, drawn at random."""
    random = Random(0)
    latest = {
        (rows, columns, element): _Value(f"%in{rows}x{columns}{element}", (rows, columns), element)
        for rows in _SIZES
        for columns in _SIZES
        for element in _ELEMENTS
    }
    arguments, keys, body = [*latest.values()], [*latest], []
    result = arguments[0]
    for index in range(count):
        x = latest[random.choice(keys)]
        call = _draw_call(random, x, lambda *shape, of=x.element: latest[*shape, of])
        result = latest[*call.shape, x.element] = _Value(f"%{index}", call.shape, x.element)
        body.append(_line(result, call))
    return _function("main", arguments, body, result)


def distinct(count: int) -> str:
    """Every second operation has a new type, and the others a new number."""
    x = row = _Value("%row", (1, 8), "f32")
    body = []
    for index in range(count):
        if index % 2:
            call = _Call("add_ext", [x, row], f"alpha = {index}.5", x.shape)
        else:
            call = _Call("concat", [x, row], "axis = 0", (x.shape[0] + 1, 8))
        x = _Value(f"%{index}", call.shape, "f32")
        body.append(_line(x, call))
    return _function("main", [row], body, x)


def functions(count: int) -> str:
    """Small functions, each of which calls another."""
    random = Random(0)
    x, y, z, w = (_Value(name, (4, 8), "f32") for name in ("%x", "%0", "%1", "%2"))

    def body() -> Iterator[str]:
        yield _line(y, _Call("relu", [x], "", x.shape))
        yield f"%1 = func.call @f{random.randrange(count)}(%0) : ({y.type}) -> {z.type}"
        yield _line(w, _Call("add", [z, x], "", x.shape))

    return "".join(_function(f"f{index}", [x], [*body()], w) for index in range(count))


def nested(count: int, depth: int = 50) -> str:
    """About `count` operations, in towers of `scf.if` that are `depth` high."""
    x = _Value("%x", (4, 8), "f32")
    tower = []
    for level in range(depth):
        result = _Value(f"%{level}", x.shape, x.element)
        tower += ["scf.if %c {", _line(result, _Call("relu", [x], "", x.shape))]
    tower += ["}"] * depth
    return _function("main", [x], ["%c = arith.constant true", *tower * (count // depth // 2)], x)


def constants(count: int) -> str:
    """A list of `count` numbers, and a splat of ten times as many."""
    random = Random(0)
    listed, splat = _Value("%0", (1, count), "f32"), _Value("%1", (10, count), "f32")
    numbers = ", ".join(f"{random.uniform(-1, 1):.6f}" for _ in range(count))
    result = _Value("%2", splat.shape, "f32")
    body = [
        f"%0 = arith.constant dense<[[{numbers}]]> : {listed.type}",
        f"%1 = arith.constant dense<0.5> : {splat.type}",
        _line(result, _Call("add", [listed, splat], "", result.shape)),
    ]
    return _function("main", [], body, result)
