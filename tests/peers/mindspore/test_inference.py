"""Rules of operators that the wheel cannot run on a CPU, against its inference in a graph.

The wheel infers no dtype for the placeholders of `dist_comm_barrier` and
`dist_comm_batch_isend_irecv`. Its `dist_comm_broadcast` and `dist_comm_reduce_scatter` have changed
since 2.5. So no result of these four is compared.
"""

import mindspore
import pytest
from mindspore.ops.auto_generate import gen_ops_prim

import opdialect
from opdialect import OperatorError, TensorSpec

ms = opdialect.load("ms")


def of(dtype):
    return lambda *shape: TensorSpec(shape, dtype)


f16, f32, i64 = of("float16"), of("float32"), of("int64")
X, TWICE, C = f16(2, 3), f16(4, 3), f32(3)
SAVED = (f16(2, 3, 4), f16(2, 3, 4), C, C, C)

VALID = [
    ("dist_comm_all_reduce", X, "max", "g"),
    ("dist_comm_reduce", X, "sum", 1, "g"),
    ("dist_comm_all_gather", (X, X), X, 2, "g"),
    ("dist_comm_all_gather", (f16(), f16()), f16(), 2, "g"),
    ("dist_comm_all_gather_into_tensor", TWICE, X, 2, "g"),
    ("dist_comm_gather", X, (X, X), 2, 1, 1, "g"),
    ("dist_comm_gather", X, (C,), 2, 1, 0, "g"),
    ("dist_comm_gather_into_tensor", TWICE, X, 2, 1, 1, "g"),
    ("dist_comm_gather_into_tensor", f16(2), f16(), 2, 1, 1, "g"),
    ("dist_comm_scatter", X, (X, X), 2, 1, 1, "g"),
    ("dist_comm_scatter", X, (C,), 2, 1, 0, "g"),
    ("dist_comm_scatter_tensor", X, TWICE, 2, 1, 1, "g"),
    ("dist_comm_reduce_scatter_tensor", X, TWICE, 2, "min", "g"),
    ("dist_comm_all_to_all_v", (X, f16(1)), f16(5), "g", (2, 3), (6, 1), 2),
    ("dist_comm_all_to_all_v_single", f16(7), f16(5), "g", (2, 3), (6, 1), 2, False),
    ("dist_comm_isend", X, 1, "g", 0),
    ("dist_comm_irecv", X, 0, 1, "g"),
    ("inner_comm_all_reduce", X, "prod", "g"),
    ("inner_comm_all_gather", X, 4, "g"),
    ("inner_comm_reduce_scatter", TWICE, 2, "sum", "g"),
    ("inner_comm_all_to_all_v", f16(5), "g", (2, 3), (6, 1), 2, False),
    ("inner_comm_all_to_all_v", f16(5), "g", (2, 3), (0, 0), 2, False),
    ("inner_comm_all_to_all_v", f16(6), "g", (3, 3), (3, 3), 2, True),
    ("inner_comm_isend", X, 1, "g", 0),
    ("inner_comm_irecv", 0, 1, (2, 5), "g", "int32"),
    ("all_gather_matmul", X, f16(3, 5), "g", 2),
    ("all_gather_matmul", f16(3, 4), f16(5, 3), "g", 2, None, 0, True, 0, True, True),
    ("all_gather_matmul", X, f16(3, 5), "g", 2, None, 0, False),
    ("matmul_reduce_scatter", TWICE, f16(3, 5), "g", 2),
    ("matmul_reduce_scatter", f16(3, 4), f16(5, 3), "g", 2, "sum", None, 0, True, True),
    ("matmul_allreduce_add_rmsnorm", X, f16(3, 5), f16(5), f16(1, 2, 5), f16(5), 1e-6, "g"),
    ("silent_check_v2", f32(), X, C, i64(1)),
    ("silent_check_v3", f32(1), f32(1), f32(1), X, i64(1)),
    ("add_layer_norm_grad", X, X, X, f32(2, 1), f32(2, 1), f16(3), X),
    ("batch_norm_gather_stats_with_counts", X, f32(4, 3), f32(4, 3), C, C, 0.1, 1e-5, f32(4)),
    ("batch_norm_reduce_grad", *SAVED, True, False, True),
    ("batch_norm_elemt_grad", *SAVED, C, C, f32(2)),
    ("dropout_gen_mask_ext", (3, 43), 0.5, i64(), i64(), "float16"),
    ("inner_non_zero", X),
]

INVALID = [
    ("dist_comm_all_gather", (X, f32(2, 3)), X, 2, "g"),
    ("dist_comm_all_gather_into_tensor", X, X, 2, "g"),
    ("dist_comm_all_gather_into_tensor", f32(4, 3), X, 2, "g"),
    ("dist_comm_gather", X, (X, TWICE), 2, 1, 1, "g"),
    ("dist_comm_gather_into_tensor", X, X, 2, 1, 1, "g"),
    ("dist_comm_scatter", X, (X, TWICE), 2, 1, 1, "g"),
    ("dist_comm_scatter_tensor", X, f16(5, 3), 2, 1, 1, "g"),
    ("dist_comm_reduce_scatter", X, (X, f32(2, 3)), 2, "sum", "g"),
    ("dist_comm_reduce_scatter_tensor", X, X, 2, "sum", "g"),
    ("inner_comm_all_gather", X, 0, "g"),
    ("inner_comm_reduce_scatter", TWICE, 3, "sum", "g"),
    ("all_gather_matmul", X, X, "g", 2),
    ("all_gather_matmul", X, f16(3, 5), "g", 2, f16(5)),
    ("matmul_reduce_scatter", f16(5, 3), f16(3, 5), "g", 2),
    ("matmul_reduce_scatter", TWICE, f32(3, 5), "g", 2),
    ("batch_norm_gather_stats_with_counts", X, f32(4, 3), f32(4, 3), C, C),
]


def for_mindspore(value):
    if isinstance(value, TensorSpec):
        return mindspore.ops.zeros(value.shape, getattr(mindspore, str(value.dtype)))
    if isinstance(value, tuple) and isinstance(value[0], TensorSpec):
        return [*map(for_mindspore, value)]
    return getattr(mindspore, value) if value in ("int32", "float16") else value


def wheels_results(name, arguments):
    primitive = getattr(gen_ops_prim, ms[name].definition.class_name)()
    values, found = tuple(map(for_mindspore, arguments)), []

    @mindspore.ops.constexpr(reuse_result=False)
    def stop_compiling(types):
        """An operator with side effects would stay in the graph, and be launched."""
        found.extend(types)
        raise InterruptedError("inferred")

    @mindspore.jit
    def graph():
        results = primitive(*values)
        results = results if isinstance(results, tuple) else (results,)
        return stop_compiling([(each.shape, str(each.dtype)) for each in results])

    try:
        graph()
    except Exception:
        if not found:
            raise
    return tuple(TensorSpec(shape, dtype.lower()) for shape, dtype in found)


@pytest.mark.parametrize("call", VALID, ids=lambda call: call[0])
def test_both_infer_the_same(call):
    name, *arguments = call
    assert ms[name].infer(*arguments) == wheels_results(name, arguments)


@pytest.mark.parametrize("call", INVALID, ids=lambda call: call[0])
def test_both_refuse(call):
    name, *arguments = call
    with pytest.raises(OperatorError):
        ms[name].infer(*arguments)
    with pytest.raises((ValueError, TypeError, RuntimeError), match=r"ops/infer/|check_convert"):
        wheels_results(name, arguments)
