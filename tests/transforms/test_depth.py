"""Programs that would overflow the stack, or take exponential time, if they were walked naively."""

import pytest

import opdialect
from opdialect import DiagnosticError
from opdialect.transforms.inlining import bodies

ANY = "tensor<*xf32>"


def transformed(body, helpers, pipeline):
    text = f"""{helpers}
    func.func @main(%a: tensor<1x3xf32>, %n: index) -> {ANY} {{
      %x = "ms.relu"(%a) : (tensor<1x3xf32>) -> {ANY}
      {body}
      return %y : {ANY}
    }}"""
    context = opdialect.new_context()
    module = opdialect.parse(text, context)
    opdialect.run_passes(module, pipeline, context, verify_each=True)
    return str(module.body.block.last_op.function_type.outputs.data[0])


def chain(count, body):
    head = "func.func private @f{0}(%x: {1}) -> {1} {{\n{2}\nreturn %y : {1}\n}}\n"
    last = head.format(count, ANY, f'%y = "ms.tanh"(%x) : ({ANY}) -> {ANY}')
    return "".join(head.format(at, ANY, body(at + 1)) for at in range(count)) + last


def call(callee, result="%y", argument="%x"):
    return f"{result} = func.call @f{callee}({argument}) : ({ANY}) -> {ANY}\n"


@pytest.mark.parametrize("pipeline", ["infer-shapes", "differentiate"])
def test_a_long_chain_of_calls(pipeline):
    assert transformed(call(0), chain(1000, call), pipeline) == "tensor<1x3xf32>"


def branching(callee):
    twice = f'%w = "ms.concat"(%x, %x, %z) : ({ANY}, {ANY}, {ANY}) -> {ANY}\n'
    return call(callee, "%z") + twice + call(callee, "%y", "%w")


def test_calls_whose_types_never_repeat():
    assert transformed(call(0), chain(40, branching), "infer-shapes") in (ANY, "tensor<?x3xf32>")


def test_inlining_is_bounded(monkeypatch):
    monkeypatch.setattr(bodies, "INLINED_OPERATIONS", 500)
    with pytest.raises(DiagnosticError, match="there are over 500 operations"):
        transformed(call(0), chain(40, branching), "differentiate")


def test_nested_loops_that_each_widen():
    body = f'%y40 = "ms.concat"(%c39, %c39) : ({ANY}, {ANY}) -> {ANY}'
    for depth in reversed(range(40)):
        body = (
            f"%y{depth or ''} = scf.for %i{depth} = %n to %n step %n iter_args(%c{depth} = %x) "
            f"-> ({ANY}) {{\n{body}\nscf.yield %y{depth + 1} : {ANY}\n}}"
        )
    assert transformed(body, "", "infer-shapes") == "tensor<?x3xf32>"
