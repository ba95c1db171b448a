"""Random programs with views, writes, constants, calls, branches, loops and composites.

Every tensor is float64 and holds small integers, so that any order of evaluation is exact.
"""

import re
from itertools import count
from math import prod
from random import Random

import numpy as np

import opdialect
from opdialect import FloatTensor, Tensor

ms = opdialect.load("ms").operators
my = opdialect.Dialect("my")


@my.composite
def scaled_sum(x: FloatTensor, y: FloatTensor) -> Tensor:
    return ms.neg(ms.add(x, y))


@my.composite(inplace="x")
def subtract_from(x: FloatTensor, y: FloatTensor) -> Tensor:
    return ms.sub(y, x)


@my.composite(view="x")
def whole(x: FloatTensor) -> Tensor:
    return ms.reshape(x, x.shape)


@my.operator(inplace="x")
def increment(x: FloatTensor) -> Tensor:
    return x


increment.kernel(lambda x: np.add(x, 1, out=x))

SHAPE = (2, 4)
"""Of both tensor arguments. The third argument is a bool."""
INDICES = "".join(f"%i{n} = arith.constant {n} : index\n" for n in range(3))


def type_of(shape):
    return f"tensor<{''.join(f'{size}x' for size in shape)}f64>"


def ints(values):
    return f"array<i64: {', '.join(map(str, values))}>" if values else "array<i64>"


class RandomProgram:
    """`text` has `@main` and a private `@helper`, both `(SHAPE, SHAPE, i1) -> (SHAPE, ...)`."""

    def __init__(self, seed, regions=True, length=7):
        self.random, self.regions, self.length = Random(seed), regions, length
        self.names = (f"%v{number}" for number in count())
        self.shapes = {"%x": SHAPE, "%y": SHAPE}
        self.unwritable = set()
        self.text = self.function("private @helper", False) + self.function("@main", True)

    def function(self, head, is_main):
        self.lines, self.visible, self.may_call = [], ["%x", "%y"], is_main
        self.statements(self.length if is_main else 3, depth=2 if self.regions else 0)
        results = [self.pick(SHAPE, writable=True)]
        if is_main:
            results += self.random.sample(self.visible, min(3, len(self.visible)))
        types = self.types(results)
        signature = f"(%x: {type_of(SHAPE)}, %y: {type_of(SHAPE)}, %c: i1) -> ({types})"
        body = "\n".join([*self.lines, f"return {', '.join(results)} : {types}"])
        return f"func.func {head}{signature} {{\n{INDICES}{body}\n}}\n"

    def types(self, values):
        return ", ".join(type_of(self.shapes[value]) for value in values)

    def define(self, shape):
        self.shapes[name := next(self.names)] = tuple(shape)
        self.visible.append(name)
        return name

    def use(self, operator, operands, *shapes, attributes=""):
        results = [*map(self.define, shapes)]
        types = f"({self.types(operands)}) -> ({self.types(results)})"
        call = f'"{operator}"({", ".join(operands)}) {{{attributes}}}'
        self.lines.append(f"{', '.join(results)} = {call} : {types}")
        return results

    def pick(self, shape=None, writable=False):
        """A recent tensor more often than an old one, or a new constant if none has the shape."""
        fitting = [
            name
            for name in self.visible
            if shape in (None, self.shapes[name]) and not (writable and name in self.unwritable)
        ]
        if not fitting:
            return self.constant(shape)
        return self.random.choice(self.random.choice([fitting, fitting[-2:]]))

    def statements(self, number, depth):
        kinds = [self.view] * 5 + [self.write] * 5 + [self.pure] * 3 + [self.call, self.constant]
        for _ in range(number):
            if depth and self.random.random() < 0.15:
                self.random.choice([self.branch, self.for_loop, self.while_loop])(depth - 1)
            else:
                self.random.choice(kinds)()

    def constant(self, shape=SHAPE):
        elements = np.reshape(self.random.choices(range(-3, 4), k=prod(shape)), shape) * 1.0
        name = self.define(shape)
        self.lines.append(f"{name} = arith.constant dense<{elements.tolist()}> : {type_of(shape)}")
        return name

    def view(self):
        x = self.pick()
        operator, attributes, *shapes = self.random.choice([*self.views_of(self.shapes[x])])
        results = self.use(operator, [x], *shapes, attributes=attributes)
        if x in self.unwritable or operator == "ms.broadcast_to":
            self.unwritable.update(results)

    def views_of(self, shape):
        random, size = self.random, prod(shape)
        rows = random.choice([n for n in range(1, size + 1) if size % n == 0])
        for new in (size,), (rows, size // rows):
            yield "ms.reshape", f"shape = {ints(new)}", new
        yield "ms.contiguous", "", shape
        yield "my.whole", "", shape
        yield "ms.squeeze", "", [n for n in shape if n != 1]
        if len(shape) < 3:
            yield "ms.expand_dims", "axis = 0", (1, *shape)
            yield "ms.broadcast_to", f"shape = {ints((2, *shape))}", (2, *shape)
        if not shape:
            return
        order = random.sample(range(len(shape)), len(shape))
        yield "ms.transpose", f"input_perm = {ints(order)}", [shape[axis] for axis in order]
        yield "ms.transpose_ext", "dim0 = 0, dim1 = -1", np.empty(shape).swapaxes(0, -1).shape
        axis = random.randrange(len(shape))
        dim, length = random.choice([axis, axis - len(shape)]), shape[axis]
        start, step = random.randrange(length), random.choice([1, 1, 2])
        first, rest = random.choice([start, start - length]), length - start

        def sized(*size):
            return (*shape[:axis], *size, *shape[axis + 1 :])

        bounds = f"dim = {dim}, start = {first}, end = 9, step = {step}"
        yield "ms.slice_ext", bounds, sized(len(range(start, length, step)))
        yield "ms.select_ext", f"dim = {dim}, index = {first}", sized()
        yield "ms.narrow", f"dim = {dim}, start = {first}, length = {rest}", sized(rest)
        begin = [start if at == axis else 0 for at in range(len(shape))]
        yield "ms.slice", f"begin = {ints(begin)}, size = {ints(sized(rest))}", sized(rest)
        yield "ms.unstack_ext", f"dim = {dim}", *[sized()] * length
        if start:
            sizes = f"dim = {dim}, split_size = {ints((start, rest))}"
            yield "ms.split_with_size", sizes, sized(start), sized(rest)

    def write(self):
        shape = self.shapes[x := self.pick(writable=True)]
        operator, operands, attributes = self.random.choice(
            [
                ("ms.inplace_add_ext", 2, ""),
                ("ms.inplace_sub_ext", 2, "alpha = 2"),
                ("ms.inplace_copy", 2, ""),
                ("my.subtract_from", 2, ""),
                ("ms.inplace_relu", 1, ""),
                ("ms.inplace_muls", 1, "other = -2"),
                ("ms.inplace_fill_scalar", 1, "value = 5"),
                ("my.increment", 1, ""),
            ]
        )
        other = self.random.choice([shape, shape, shape[1:]] if "ms." in operator else [shape])
        self.use(
            operator, [x, *map(self.pick, [other][: operands - 1])], shape, attributes=attributes
        )

    def pure(self):
        shape = self.shapes[x := self.pick()]
        kind = self.random.choice(
            ["ms.clone", "ms.relu", "ms.sub", "my.scaled_sum", "pattern", "arith"]
        )
        if kind in ("ms.clone", "ms.relu"):
            self.use(kind, [x], shape)
        elif kind == "arith":
            self.lines.append(f"{self.define(shape)} = arith.negf {x} : {type_of(shape)}")
        elif kind == "pattern":
            # The body of `scaled_sum`, which must not be fused across a write that it would miss.
            total = self.use("ms.add", [x, self.pick(shape)], shape)
            if self.random.randrange(2):
                self.write()
            self.use("ms.neg", total, shape)
        else:
            self.use(kind, [x, self.pick(shape)], shape)

    def call(self):
        if self.may_call:
            x, y, tensor = self.pick(SHAPE, True), self.pick(SHAPE, True), type_of(SHAPE)
            call = f"func.call @helper({x}, {y}, %c) : ({tensor}, {tensor}, i1) -> {tensor}"
            self.lines.append(f"{self.define(SHAPE)} = {call}")

    def region(self, depth, shape, carried=None):
        """Its lines, which end by yielding a tensor of `shape`."""
        outer = self.lines, self.visible
        self.lines, self.visible = [], [*self.visible, *([carried] if carried else [])]
        self.statements(self.random.randint(1, 3), depth)
        result = carried if carried and self.random.randrange(3) == 0 else self.pick(shape, True)
        if result != carried and self.random.randrange(2):
            (result,) = self.use("ms.clone", [result], shape)
        lines = self.lines
        self.lines, self.visible = outer
        return "\n".join(lines), result

    def branch(self, depth):
        type = type_of(shape := self.shapes[self.pick()])
        sides = (self.region(depth, shape) for _ in range(2))
        then, otherwise = (f"{lines}\nscf.yield {result} : {type}" for lines, result in sides)
        name = self.define(shape)
        self.lines.append(f"{name} = scf.if %c -> ({type}) {{\n{then}\n}} else {{\n{otherwise}\n}}")

    def loop_body(self, depth):
        shape = self.shapes[start := self.pick(writable=True)]
        self.shapes[carried := next(self.names)] = shape
        return start, carried, *self.region(depth, shape, carried), type_of(shape)

    def for_loop(self, depth):
        start, carried, lines, result, type = self.loop_body(depth)
        name, turns = self.define(self.shapes[start]), self.random.choice([0, 1, 2, 2])
        self.lines.append(
            f"{name} = scf.for {name}i = %i0 to %i{turns} step %i1 iter_args({carried} = {start})"
            f" -> ({type}) {{\n{lines}\nscf.yield {result} : {type}\n}}"
        )

    def while_loop(self, depth):
        start, carried, lines, result, type = self.loop_body(depth)
        name = self.define(self.shapes[start])
        self.lines.append(
            f"{name}, {name}n = scf.while ({name}t = {start}, {name}i = %i0)"
            f" : ({type}, index) -> ({type}, index) {{\n"
            f"{name}c = arith.cmpi slt, {name}i, %i2 : index\n"
            f"scf.condition({name}c) {name}t, {name}i : {type}, index\n"
            f"}} do {{\n^bb0({carried}: {type}, {name}j: index):\n{lines}\n"
            f"{name}k = arith.addi {name}j, %i1 : index\n"
            f"scf.yield {result}, {name}k : {type}, index\n}}"
        )


def without_sizes(text):
    """The same program with `?` for every size. A constant is cast to such a type."""
    constant = r"(%\w+) = (arith.constant dense<.*>) : (tensor<.*>)"
    pieces = re.split(constant, text)
    erased = [re.sub(r"(?<=[<x])\d+(?=x)", "?", piece) for piece in pieces]
    for at in range(1, len(pieces), 4):
        name, value, type = pieces[at : at + 3]
        cast = f"{name} = tensor.cast {name}s : {type} to {erased[at + 2]}"
        erased[at : at + 3] = f"{name}s = {value} : {type}\n", cast, ""
    return "".join(erased)


def parsed(text):
    """The module, and a context that knows `my`."""
    context = opdialect.new_context()
    context.load_dialect(my.dialect)
    return opdialect.parse(text, context), context


def outcomes(module, context):
    """The results and the final arguments of some calls. None for a call that is refused."""
    main, found = opdialect.Program(module, context)["main"], []
    for flag, layout in (True, "apart"), (False, "apart"), (True, "shared"), (False, "by columns"):
        x = np.arange(-3.0, 5).reshape(SHAPE).copy("F" if layout == "by columns" else "C")
        y = x if layout == "shared" else 7 - x * x
        try:
            found.append([each.tolist() for each in (*main(x, y, flag), x, y)])
        except opdialect.OperatorError as error:
            assert layout != "apart" and "functionalized" in str(error)
            found.append(None)
    return found
