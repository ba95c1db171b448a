"""Matrix products and linear algebra."""

from typing import Any

import numpy as np
import torch

from tests.peers.torch.twins import Draw, Shape, Twin


def sizes(draw: Draw, count: int) -> list[int]:
    return [draw.size(256) for _ in range(count)]


def factors(draw: Draw, left: Shape = (), right: Shape = ()) -> tuple[Any, Any]:
    rows, inner, columns = sizes(draw, 3)
    return draw.floats((*left, rows, inner)), draw.floats((*right, inner, columns))


def batches(draw: Draw) -> tuple[Any, Any]:
    batch = (draw.size(4),)
    return factors(draw, batch, batch)


def broadcasting(draw: Draw) -> tuple[Any, Any]:
    batch = draw.choice((), (2,), (3, 2))
    return factors(draw, draw.narrowed(batch), draw.narrowed(batch))


def any_ranks(draw: Draw) -> tuple[Any, Any]:
    left, right = broadcasting(draw)
    vector = draw.floats(left.shape[-1:])
    return draw.choice(left, left, vector), draw.choice(right, right, vector * 0.5)


def flipped(draw: Draw, pair: tuple[Any, Any]) -> tuple[Any, ...]:
    flags = draw.flag(), draw.flag()
    return *(
        x.swapaxes(-1, -2).copy() if flag else x for x, flag in zip(pair, flags, strict=True)
    ), *flags


def flipped_product(left: Any, right: Any, flip_left: bool, flip_right: bool) -> Any:
    return (left.mT if flip_left else left) @ (right.mT if flip_right else right)


def matrix_and_vector(draw: Draw) -> tuple[Any, Any]:
    rows, columns = sizes(draw, 2)
    return draw.floats((rows, columns)), draw.floats((columns,))


def accumulation(make: Any, twin: Any, summed: int = 0, whole: bool = False) -> Twin:
    def call(draw: Draw) -> tuple[Any, ...]:
        left, right = make(draw)
        shape = (left @ right).shape[summed:]
        input = draw.floats(shape if whole else draw.narrowed(shape))
        return input, left, right, draw.choice(1, 0, -0.5), draw.choice(1, 2.5)

    return Twin(
        call, lambda x, left, right, beta, alpha: twin(x, left, right, beta=beta, alpha=alpha)
    )


def layer(draw: Draw) -> tuple[Any, ...]:
    rows, inputs, outputs = sizes(draw, 3)
    input = draw.floats((*draw.choice((rows,), (), (2, rows)), inputs))
    if draw.choice(False, False, False, True):
        return input, draw.floats((inputs,)), None
    return input, draw.floats((outputs, inputs)), draw.choice(draw.floats((outputs,)), None)


def vectors(draw: Draw) -> tuple[Any, Any]:
    shape = draw.shape(1, 1)
    return draw.floats(shape), draw.floats(shape)


def triples(draw: Draw) -> tuple[Any, ...]:
    shape, dim = draw.choice(((draw.size(1 << 16), 3), -1), ((3,), 0), ((2, 3, 3), -65530))
    return draw.floats(shape), draw.floats(shape), dim


def invertible(draw: Draw) -> tuple[Any]:
    size = draw.size(128)
    noise = draw.floats((*draw.choice((), (2,)), size, size), -1, 1)
    return (noise + np.eye(size, dtype=draw.dtype) * (size + 1),)


def _signals(draw: Draw) -> tuple:
    return draw.floats((draw.size(256), draw.size(512, high=6), 2)), draw.flag()


def _fourier_transform(input: torch.Tensor, inverse: bool) -> torch.Tensor:
    samples = torch.view_as_complex(input)
    spectrum = torch.fft.ifft(samples, norm="forward") if inverse else torch.fft.fft(samples)
    return torch.view_as_real(spectrum)


def _complex_numbers(draw: Draw) -> tuple:
    pairs, _ = _signals(draw)
    return (pairs[..., 0] + 1j * pairs[..., 1],)


TWINS = {
    "complex_to_pairs": Twin(_complex_numbers, torch.view_as_real),
    "pairs_to_complex": Twin(lambda draw: _signals(draw)[:1], torch.view_as_complex),
    "fourier_transform": Twin(_signals, _fourier_transform),
    "matmul_ext": Twin(any_ranks, torch.matmul),
    "matmul": Twin(lambda draw: flipped(draw, factors(draw)), flipped_product),
    "batch_mat_mul": Twin(lambda draw: flipped(draw, broadcasting(draw)), flipped_product),
    "mm_ext": Twin(factors, torch.mm),
    "bmm_ext": Twin(batches, torch.bmm),
    "mv": Twin(matrix_and_vector, torch.mv),
    "dot": Twin(vectors, torch.dot),
    "outer": Twin(lambda draw: tuple(draw.floats((n,)) for n in sizes(draw, 2)), torch.outer),
    "dense": Twin(layer, torch.nn.functional.linear),
    "addmm": accumulation(factors, torch.addmm),
    "inplace_addmm": accumulation(factors, torch.Tensor.addmm_, whole=True),
    "addmv": accumulation(matrix_and_vector, torch.addmv),
    "baddbmm": accumulation(batches, torch.baddbmm),
    "addbmm": accumulation(batches, torch.addbmm, summed=1),
    "cross": Twin(triples, lambda x, y, dim: torch.linalg.cross(x, y, dim=1 if dim < -1 else dim)),
    "trace_ext": Twin(lambda draw: (draw.floats(draw.shape(2, 2)),), torch.trace),
    "matrix_inverse_ext": Twin(invertible, torch.linalg.inv),
}
