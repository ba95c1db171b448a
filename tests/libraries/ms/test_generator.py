"""A generator's state, and the dropout mask that a state gives."""

import numpy as np

import opdialect

ops = opdialect.load("ms").stubs()


def test_a_saved_state_undoes_a_step_and_a_new_seed():
    seed, offset = np.array(-5), np.array(300)
    _, before, state = ops.generator(0, (seed, offset, np.array(12)))
    assert (before.tolist(), offset) == ([300], 312)
    assert state.tobytes() == np.array([-5, 300], "<i8").tobytes()

    new_seed, _, _ = ops.generator(1, (seed, offset))
    assert seed == new_seed != -5 and offset == 0

    ops.generator(3, (seed, offset, state))
    assert (seed, offset) == (-5, 300)


def test_a_mask_alone_is_that_of_dropout():
    seed, offset = np.array(7), np.array(3)
    _, mask = ops.dropout_ext(np.ones((3, 50)), 0.25, seed, offset)
    assert ops.dropout_gen_mask_ext((3, 50), 0.25, 7, offset, "float32").tolist() == mask.tolist()
