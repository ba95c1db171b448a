"""Whole programs through `--differentiate`, against central differences of the program itself."""

import numpy as np
import pytest

import opdialect
from opdialect import Dialect, OperatorError, Tensor, TensorSpec, require
from opdialect.api.programs import Program

PRELUDE = """
!t = tensor<*xf64>
!m = tensor<?x?xf64>
func.func private @scale_in_place(%x: !t, %by: !t) {
  %0 = "ms.inplace_mul"(%x, %by) : (!t, !t) -> !t
  return
}
"""

BODIES = {
    "broadcast": '%out = "ms.mul"(%x, %y) : (!t, !t) -> !t',
    "a value used twice by one operator": """
        %0 = "ms.concat"(%x, %y, %x) : (!t, !t, !t) -> !t
        %out = "ms.mul"(%0, %0) : (!t, !t) -> !t""",
    "one of several results": """
        %0 = "ms.add"(%x, %y) : (!t, !t) -> !t
        %unused, %out = "ms.split"(%0) {axis = 1, output_num = 2} : (!t) -> (!t, !t)""",
    "a write in a callee over a saved value": """
        %0 = "ms.exp"(%x) : (!t) -> !t
        %1 = "ms.sin"(%0) : (!t) -> !t
        func.call @scale_in_place(%0, %y) : (!t, !t) -> ()
        func.call @scale_in_place(%0, %0) : (!t, !t) -> ()
        %out = "ms.add"(%0, %1) : (!t, !t) -> !t""",
    "a write to a view whose base is done with": """
        %0 = "ms.mul"(%x, %y) : (!t, !t) -> !t
        %out = "ms.reshape"(%0) {shape = array<i64: -1>} : (!t) -> !t
        %1 = "ms.inplace_tanh"(%out) : (!t) -> !t""",
    "branches in a loop": """
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %c3 = arith.constant 3 : index
        %out = scf.for %i = %c0 to %c3 step %c1 iter_args(%h = %x) -> (!t) {
          %is_second = arith.cmpi eq, %i, %c1 : index
          %next = scf.if %is_second -> (!t) {
            %0 = "ms.mul"(%h, %y) : (!t, !t) -> !t
            %1 = "ms.inplace_tanh"(%0) : (!t) -> !t
            scf.yield %0 : !t
          } else {
            %0 = "ms.sin"(%h) : (!t) -> !t
            scf.yield %0 : !t
          }
          scf.yield %next : !t
        }""",
    "arguments that only a run tells": """
        %0 = "ms.add_ext"(%x, %y, %alpha) {dynamic_args = ["alpha"]} : (!t, !t, f64) -> !t
        %1 = "ms.muls"(%0, %alpha) {dynamic_args = ["other"]} : (!t, f64) -> !t
        %2 = "ms.mul"(%1, %alpha) : (!t, f64) -> !t
        %out = "ms.mean_ext"(%2, %axis) {dynamic_args = ["dim"]} : (!t, i64) -> !t""",
    "a table that is used again after a look-up": """
        %rows = arith.constant dense<[1, 0, 1]> : tensor<3xi64>
        %0 = "ms.embedding"(%rows, %x) : (tensor<3xi64>, !t) -> !t
        %out = "ms.concat"(%0, %x) : (!t, !t) -> !t""",
    "narrow scalars": """
        %f = arith.truncf %alpha : f64 to f32
        %i = arith.index_cast %axis : i64 to index
        %0 = "ms.sub_ext"(%x, %y, %f) {dynamic_args = ["alpha"]} : (!t, !t, f32) -> !t
        %out = "ms.cumsum_ext"(%0, %i) {dynamic_args = ["dim"]} : (!t, index) -> !t""",
}


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_gradients_are_the_slopes(body):
    text = f"""{PRELUDE}
    func.func @f(%a: !m, %b: !m, %alpha: f64, %axis: i64) -> !t {{
      %x = tensor.cast %a : !m to !t
      %y = tensor.cast %b : !m to !t
      {body}
      return %out : !t
    }}"""
    context, random = opdialect.new_context(), np.random.default_rng(0)
    module = opdialect.parse(text, context)
    opdialect.run_passes(module, "differentiate,lower-shape-calc,cse,dce", context, True)
    program = Program(module, context)
    for shapes, scalars in ([(3, 4), (1, 4)], (1.0, 0)), ([(2, 2), (2, 2)], (0.5, -1)):
        inputs = [*map(random.standard_normal, shapes)]
        weights = random.standard_normal(program["f"](*inputs, *scalars).shape)
        for at, gradient in enumerate(program["f_grad"](*inputs, *scalars, weights)):
            step = 1e-6 * random.standard_normal(shapes[at])
            moved = ([*inputs[:at], inputs[at] + s, *inputs[at + 1 :]] for s in (step, -step))
            above, below = (np.sum(program["f"](*each, *scalars) * weights) for each in moved)
            assert gradient.shape == shapes[at]
            assert np.sum(gradient * step) == pytest.approx((above - below) / 2, 1e-5)


def test_a_check_and_a_branch_of_a_rule_are_left_to_the_run():
    ms = opdialect.load("ms").operators

    @Dialect("my").operator
    def same(x: Tensor) -> Tensor:
        return x

    @same.gradient
    def _(x, dout):
        require(x.shape[0] < 5, "'x' is too long")
        return dout * x.shape[0] if x.shape[0] > 2 else ms.neg(dout)

    context = opdialect.new_context()
    traced = opdialect.trace(lambda x: same(x), TensorSpec(["n"], "float64"))
    module = opdialect.parse(str(traced), context)
    opdialect.run_passes(module, "differentiate,dce", context, verify_each=True)
    module.body.block.last_op.prev_op.detach()
    gradient = Program(module, context)["main_grad"]
    assert gradient(np.ones(2), np.ones(2)).tolist() == [-1, -1]
    assert gradient(np.ones(3), np.ones(3)).tolist() == [3, 3, 3]
    with pytest.raises(OperatorError, match="gradient of same: 'x' is too long"):
        gradient(np.ones(5), np.ones(5))
