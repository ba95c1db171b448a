"""Damaged rules are refused at a line, or mean what they mean in Python. Never a traceback."""

import ast
import copy
import os
import random
from pathlib import Path

import pytest

import opdialect
from opdialect import DiagnosticError, OperatorError, Tensor

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "120"))
SAMPLES = [
    node
    for node in ast.parse(Path(__file__).with_name("test_language.py").read_text()).body
    if isinstance(node, ast.FunctionDef)
    and [ast.unparse(d) for d in node.decorator_list] == ["rule"]
]
EXPRESSIONS = [
    node
    for sample in SAMPLES
    for statement in sample.body
    for node in ast.walk(statement)
    if isinstance(node, ast.expr) and isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
    if not isinstance(node, ast.Starred | ast.FormattedValue | ast.Slice)
]
STATEMENTS = [n for s in SAMPLES for n in ast.walk(s) if isinstance(n, ast.stmt) and n is not s]
FILE = """
import math
from opdialect import *
WIDTHS = {{"narrow": 1, "wide": 3}}
my = Dialect("my")
def halved(size, up=False):
    return (size + up) // 2
{function}
@my.operator
def f(x: Tensor, y: Tensor, k: int, dims: list[int] | None, mode: str, scale: Number) -> Tensor:
    return Tensor({name}(x, y, k, dims, mode, scale), x.dtype)
"""


def damaged(draw):
    function = copy.deepcopy(draw.choice(SAMPLES))
    function.decorator_list = []
    if draw.random() < 0.3:
        function.body.insert(draw.randrange(len(function.body)), draw.choice(STATEMENTS))
    inside = [node for statement in function.body for node in ast.walk(statement)]
    # Unlike Python, a rule computes a message only when it is needed.
    texts = [part for n in inside if isinstance(n, ast.JoinedStr) for part in [*ast.walk(n)][1:]]
    victim = draw.choice([n for n in inside if isinstance(n, ast.expr) and n not in texts])

    class Swap(ast.NodeTransformer):
        def visit(self, node):
            return draw.choice(EXPRESSIONS) if node is victim else self.generic_visit(node)

    function = Swap().visit(copy.deepcopy(function, {id(victim): victim}))
    return FILE.format(function=ast.unparse(function), name=function.name)


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_damaged_rules(tmp_path):
    draw, accepted = random.Random(0), 0
    for number in range(ROUNDS):
        path = tmp_path / f"rule{number}.py"
        path.write_text(text := damaged(draw))
        try:
            operator = opdialect.load(path)["f"]
        except DiagnosticError as error:
            assert all(each.location.file == str(path) for each in error.diagnostics)
            continue
        accepted += 1
        operator.library.module().verify()
        namespace = {}
        exec(text.replace("@my.operator", ""), namespace)
        for _ in range(12):
            x, y = (Tensor(draw.choices((0, 1, 2, 3), k=draw.randrange(4)), "int8") for _ in "xy")
            call = (x, y, draw.randrange(-2, 3), draw.choice((None, (0,))), "wide", 1.5)
            try:
                found = operator.infer(*call)[0].shape
            except OperatorError:
                found = None
            try:
                expected = namespace["f"](*call).shape
            except TypeError:
                continue  # Python tells a list from a tuple, and a rule does not.
            except (ArithmeticError, LookupError, ValueError):
                expected = None
            is_shape = all(isinstance(size, int) and size >= 0 for size in expected or ())
            assert found == (expected if is_shape else None), (text, call)
    assert ROUNDS / 10 < accepted < ROUNDS
