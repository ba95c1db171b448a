"""In a graph, a kernel reads and writes tensors in the order that the program says."""

import mindspore
import numpy as np
import pytest
from mindspore import nn, ops
from numpy.testing import assert_allclose


def late(x):
    """`x`, but only after enough work that anything unordered would overtake its user."""
    for _ in range(8):
        x = ops.neg(ops.neg(x) + 1) + 1
    return x


def read_then_write(custom, weight, z):
    before = custom.axpy(weight, late(z))
    ops.assign(weight, z)
    return (before,)


def write_then_read(custom, weight, z):
    ops.assign(weight, late(z))
    return (custom.axpy(weight, 1) + 0,)


def reads_around_a_write(custom, weight, z):
    before = custom.stack([weight, late(z)])
    ops.assign(weight, z)
    return before, custom.stack([weight, late(z)])


def reads_around_a_local_write(custom, weight, z):
    y = z * 1
    before = custom.axpy(y, y)
    y.copy_(z + 1)
    return before, custom.axpy(y, y)


def repeated_writes(custom, weight, z):
    y = z * 1
    for _ in range(2):
        custom.scale_(y, 2.0)
        custom.scale_(weight, 3.0)
        custom.scale_(z, 5.0)
    return y + 0, weight + 0, z + 0


def write_through_a_result(custom, weight, z):
    y = z * 1
    custom.scale_(custom.scale_(y, 2.0), 3.0)
    return (y + 0,)


def write_to_a_listed_result(custom, weight, z):
    first, second = custom.rows(custom.stack([z, weight]))
    before = custom.axpy(first, second)
    custom.scale_(first, 2.0)
    return before, custom.axpy(first, second)


def write_without_a_result(custom, weight, z):
    y = z * 1
    for _ in range(2):
        custom.swap_scaled(y, weight, 2.0)
        custom.swap_scaled(z, y, 3.0)
    return y + 0, weight + 0, z + 0


def write_beside_a_result(custom, weight, z):
    y = z * 0
    total = custom.counted(z, y) + custom.counted(z, weight)
    custom.counted(z, y)
    return total, y + 0


def like_tensors_stay_apart(custom, weight, z):
    a, b, c = z + 1, z + 2, z + 3
    c.copy_(a + 7)
    custom.counted(z, b)
    return custom.axpy(weight, a), custom.axpy(c, weight), custom.stack([a, b]), z + 0


@pytest.mark.parametrize(
    "program",
    [
        read_then_write,
        write_then_read,
        reads_around_a_write,
        reads_around_a_local_write,
        repeated_writes,
        write_through_a_result,
        write_to_a_listed_result,
        write_without_a_result,
        write_beside_a_result,
        like_tensors_stay_apart,
    ],
)
def test_graph_agrees_with_eager_mode(custom, tensor, program):
    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.weight = mindspore.Parameter(tensor([1, 2]))

        def construct(self, z):
            return program(custom, self.weight, z)

    class Compiled(Net):
        construct = mindspore.jit(Net.construct)

    def run(net):
        return [each.tolist() for each in (*net(tensor([5, 7])), net.weight)]

    assert run(Compiled()) == run(Net())


def test_stubs_of_built_in_operators(stubs, tensor):
    @mindspore.jit
    def around_a_write(z):
        y = z * 1
        before = stubs.add_ext(y, y), stubs.concat([y, y])
        y.copy_(z + 1)
        return *before, stubs.add_ext(y, y), stubs.concat([y, y])

    assert [each.tolist() for each in around_a_write(tensor([5]))] == [[10], [5, 5], [12], [6, 6]]


def test_gradient_is_refused_through_a_write_without_a_result(custom, tensor):
    def loss(x):
        y = x * 2
        custom.counted(x, y)
        return y.sum()

    with pytest.raises(Exception, match=r"counted: .*gradient"):
        mindspore.jit(mindspore.grad(loss))(tensor([1, 2])).asnumpy()


def test_a_write_that_is_not_differentiable_cuts_the_gradient(custom, tensor, mode):
    def loss(x):
        y = x * 2
        custom.swap_scaled(y, x + 1, 3.0)
        return (y + 5 * x).sum()

    assert [each.item() for each in mode(mindspore.value_and_grad(loss))(tensor([1]))] == [11, 5]


def test_loss_after_an_optimizer_step(custom, tensor):
    def losses(mode):
        weight = mindspore.Parameter(tensor([1, 2]), name="weight")
        optimizer = nn.SGD([weight], 0.1)

        def loss(x):
            return (custom.axpy(weight, weight) * x).sum()

        gradient = mindspore.grad(loss, None, optimizer.parameters)

        @mode
        def step(x):
            optimizer(gradient(x))
            return custom.axpy(weight, weight).sum()

        return np.array([step(tensor([1, 1])).item() for _ in range(2)])

    assert_allclose(losses(lambda step: step), [5.2, 4.4], 1e-6)
    assert_allclose(losses(mindspore.jit), [5.2, 4.4], 1e-6)
