"""The calls of ATen overloads that PyTorch's own test samples make, with PyTorch's answers.

An entry of `op_db` calls a Python function, so the overloads are caught at the dispatcher: once as
`torch.export` sees them, and once after autograd has split the composite ones, with the
backward pass.
"""

import contextlib
import itertools
import warnings

import ml_dtypes
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from tests.peers.torch.aten.agreement import Call

OTHER_DTYPES = (torch.int64, torch.uint8, torch.bool, torch.float16, torch.complex64)
SAMPLES_OF_OTHER_DTYPES = 3
LARGEST_TENSOR = 200_000


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, overload, types, arguments=(), keywords=None):
        names = [each.name for each in overload._schema.arguments]
        given = dict(zip(names, arguments, strict=False)) | (keywords or {})
        if all(map(is_plain, tree_leaves(given))):
            self.calls.append((overload.__name__, copied(given)))
        return overload(*arguments, **(keywords or {}))


def is_plain(value):
    """Not sparse, not on another device, and no complex number, which no `Number` can be."""
    if not isinstance(value, torch.Tensor):
        return not isinstance(value, complex | torch.Generator) and value is not torch.complex32
    is_dense = value.layout == torch.strided and value.is_cpu and not value.is_nested
    fits_numpy = value.numel() <= LARGEST_TENSOR and value.ndim <= 64
    return is_dense and fits_numpy and value.dtype != torch.complex32


def copied(given):
    def copy(tensor):
        return tensor.detach().clone(memory_format=torch.contiguous_format)

    return tree_map_only(torch.Tensor, copy, given)


def in_our_terms(value):
    if isinstance(value, torch.Tensor):
        if value.dtype == torch.bfloat16:
            return value.float().numpy().astype(ml_dtypes.bfloat16)
        return value.numpy(force=True).copy()
    if isinstance(value, torch.dtype | torch.layout | torch.memory_format | torch.device):
        return str(value).removeprefix("torch.")
    return value


def overload_named(name):
    packet, variant = name.split(".")
    return getattr(getattr(torch.ops.aten, packet, None), variant, None)


def answered(name, given, is_error_input):
    """None if PyTorch fails for a reason that is no fault of the arguments."""
    arguments, after = tree_map(in_our_terms, given), copied(given)
    overload = overload_named(name)
    positional = [each.name for each in overload._schema.arguments if not each.kwarg_only]
    ordered = [after[each] for each in itertools.takewhile(after.__contains__, positional)]
    keywords = {key: after[key] for key in after if key not in positional[: len(ordered)]}
    try:
        results = overload(*ordered, **keywords)
    except NotImplementedError:
        return None
    except (RuntimeError, IndexError, ValueError, TypeError) as error:
        return Call(name, arguments, refusal=str(error)) if is_error_input else None
    if not all(map(is_plain, tree_leaves(results))):
        return None
    ours = tree_map(in_our_terms, tree_leaves(results))
    return Call(name, arguments, ours, tree_map(in_our_terms, after))


def with_twins(name, given):
    """A call, and the same call of overloads that an eager run of the samples never reaches."""
    packet, variant = name.split(".")
    if isinstance(given.get("other"), bool | int | float) and "Tensor" in variant:
        variant = variant.replace("Tensor", "Scalar")
    yield f"{packet}.{variant}", given
    if not packet.endswith("__"):
        twin = packet.removesuffix("_") if packet.endswith("_") else f"{packet}_"
        yield f"{twin}.{variant}", given
    tensor, other = given.get("self"), given.get("other", given.get("exponent"))
    if torch.is_tensor(other) and other.ndim == 0 and "Tensor" in variant and packet != "pow":
        yield f"{packet}.{variant.replace('Tensor', 'Scalar')}", given | {"other": other.item()}
    if name == "pow.Tensor_Tensor" and tensor.ndim == 0 and not tensor.is_complex():
        yield "pow.Scalar", given | {"self": tensor.item()}
    if name == "_embedding_bag_forward_only.default":
        yield "_embedding_bag.default", given
    if name == "dropout.default":
        yield "native_dropout.default", given
    if name == "arange.default" and isinstance(given["end"], int):
        yield "randperm.default", {"n": given["end"]}
    if name == "atan2.default":
        with contextlib.suppress(RuntimeError):
            out = torch.zeros_like(torch.atan2(tensor, other))
            yield "atan2.out", given | {"out": out}
    if name == "native_batch_norm.default":
        yield "_native_batch_norm_legit_functional.default", given
        if not given["training"]:
            rest = {key: value for key, value in given.items() if key != "training"}
            yield "_native_batch_norm_legit_no_training.default", rest
    if name in ("var.correction", "std.correction") and given.get("correction") in (None, 0, 1):
        options = {"dim": given.get("dim"), "unbiased": given.get("correction") != 0}
        yield f"{packet}.dim", {"self": tensor, **options, "keepdim": given.get("keepdim", False)}
    if name == "log_sigmoid.default":
        yield "log_sigmoid_forward.default", given
    if name == "select.int":
        yield "sym_size.int", {"self": tensor, "dim": given["dim"]}
        yield "sym_numel.default", {"self": tensor}


def recorded(entry, sample, is_exported):
    """The overloads that one sample calls."""
    recorder = Recorder()
    with contextlib.suppress(Exception), torch.inference_mode(is_exported), recorder:
        results = tree_leaves(entry(sample.input, *sample.args, **sample.kwargs))
        for result in results:
            if isinstance(result, torch.Tensor) and result.requires_grad:
                torch.autograd.backward(result, torch.rand_like(result), retain_graph=True)
    return recorder.calls


def samples_of(entry):
    """Each with whether it is an error input."""
    supported = entry.supported_dtypes("cpu")
    for dtype in (torch.float32, *OTHER_DTYPES):
        if dtype in supported:
            has_backward = dtype == torch.float32 and entry.name.endswith(WITH_CORE_BACKWARD)
            samples = entry.sample_inputs("cpu", dtype, requires_grad=has_backward)
            count = None if dtype == torch.float32 else SAMPLES_OF_OTHER_DTYPES
            yield from [(sample, False) for sample in itertools.islice(samples, count)]
    if entry.error_inputs_func is not None:
        yield from [(error.sample_input, True) for error in entry.error_inputs("cpu")]


WITH_CORE_BACKWARD = ("_pool2d", "conv1d", "conv2d", "transpose2d", "embedding", "layer_norm")
WITH_CORE_BACKWARD += ("group_norm", "functional.unfold")


def outline(value):
    return (value.shape, value.dtype) if torch.is_tensor(value) else repr(value)


def contents(value):
    return outline(value), torch.is_tensor(value) and in_our_terms(value).tobytes()


def calls_of(overloads):
    """Those of the named overloads. Each is given once.

    An entry also calls overloads in passing. Those are one call if only elements differ.
    """
    packets = {name.split(".")[0] for name in overloads}
    seen = set()
    for entry in op_db:
        names = {entry.name.replace(".", "_"), entry.aten_name, entry.name.split(".")[-1]}
        if packets.isdisjoint(names) and not entry.name.startswith(("nn.", "__")):
            continue
        torch.manual_seed(0)
        with warnings.catch_warnings(action="ignore"):
            for sample, is_error_input in samples_of(entry):
                made = recorded(entry, sample, True) + recorded(entry, sample, False)
                for name, given in [twin for call in made for twin in with_twins(*call)]:
                    if name not in overloads or not all(map(is_plain, tree_leaves(given))):
                        continue
                    identity = contents if name.split(".")[0] in names else outline
                    key = name, is_error_input, *given, *map(identity, tree_leaves(given))
                    if key not in seen:
                        seen.add(key)
                        if call := answered(name, given, is_error_input):
                            yield call
