"""The steps of a batch norm whose batch is spread over several processes.

Each process calls `batch_norm_stats`, merges the statistics of all with
`batch_norm_gather_stats_with_counts`, and applies them with `batch_norm_elemt`. On the way back,
the sums from `batch_norm_reduce_grad` are added over the processes for `batch_norm_elemt_grad`.
None of these steps communicates.
"""

from opdialect.api import FloatTensor, Tensor, promote, require
from opdialect.libraries.ms.base import BACKWARD, Floats1, Fraction, Real, ms
from opdialect.libraries.ms.layers.normalization import channel_count
from opdialect.libraries.ms.rules import like, require_shape, require_type


@ms.operator(
    results=("mean_all", "invstd_all"),
    writes=("running_mean", "running_var"),
    labels={"gradient_exceptions": ("counts",)},
)
def batch_norm_gather_stats_with_counts(
    input: FloatTensor,
    mean: FloatTensor,
    invstd: FloatTensor,
    running_mean: Floats1 | None = None,
    running_var: Floats1 | None = None,
    momentum: Fraction = 0.1,
    eps: float = 1e-5,
    counts: Real | None = None,
) -> tuple[Tensor, Tensor]:
    """The statistics of a whole batch from those of its parts, which have a row each.

    `counts` has each part's number of elements in a channel. The running statistics move towards
    the whole batch's by `momentum`. Of `input`, only the shape and the dtype matter.
    """
    running = ((running_mean, "running_mean"), (running_var, "running_var"))
    channels = channel_count(input, "input", running)
    assert counts is not None, "'counts' is needed"
    require(counts.ndim == 1, f"'counts' must be a vector, got shape {counts.shape}")
    require(counts.size > 0, "'counts' must not be empty")
    require_shape(mean, (counts.size, channels), "mean")
    require_shape(invstd, (counts.size, channels), "invstd")
    statistic = Tensor((channels,), promote(input.dtype, mean.dtype, invstd.dtype))
    return statistic, statistic


def _require_saved(
    dout: Tensor, input: Tensor, mean: Tensor, invstd: Tensor, weight: Tensor
) -> None:
    channel_count(input, "input", ((mean, "mean"), (invstd, "invstd"), (weight, "weight")))
    require_type(dout, input.shape, input.dtype, "dout")


@ms.operator(
    results=("sum_dy_out", "sum_dy_xmu_out", "grad_weight_out", "grad_bias_out"), **BACKWARD
)
def batch_norm_reduce_grad(
    dout: FloatTensor,
    input: FloatTensor,
    mean: Floats1,
    invstd: Floats1,
    weight: Floats1,
    input_g: bool,
    weight_g: bool,
    bias_g: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each channel's sums of `dout` and `dout * (input - mean)`, then the parameters' gradients.

    `input_g` asks for the sums, and the other flags for the gradients. An unwanted result is zeros.
    """
    _require_saved(dout, input, mean, invstd, weight)
    sums = Tensor(weight.shape, input.dtype)
    return sums, sums, like(weight), like(weight)


@ms.operator(results="input_grad", **BACKWARD)
def batch_norm_elemt_grad(
    dout: FloatTensor,
    input: FloatTensor,
    mean: Floats1,
    invstd: Floats1,
    weight: Floats1,
    sumd_dy: Floats1,
    sum_dy_xmu: Floats1,
    count: Real,
) -> Tensor:
    """The gradient of `input`, from the sums of `batch_norm_reduce_grad` over the whole batch.

    `count` adds up to the whole batch's number of elements in a channel.
    """
    _require_saved(dout, input, mean, invstd, weight)
    require_shape(sumd_dy, weight.shape, "sumd_dy")
    require_shape(sum_dy_xmu, weight.shape, "sum_dy_xmu")
    require(count.size > 0, "'count' must not be empty")
    return like(input)
