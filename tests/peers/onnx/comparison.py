"""Holds a model's results, its shapes and the file that is written back against onnxruntime."""

import numpy as np
import onnx
import onnxruntime

import opdialect


def run_in_onnxruntime(model, inputs):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_cpu_mem_arena = False
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    session = onnxruntime.InferenceSession(source, options)
    names = [each.name for each in session.get_inputs()]
    return session.run(None, dict(zip(names, inputs, strict=True)))


def run_here(module, inputs):
    results = opdialect.Program(module)["main"](*inputs)
    return results if isinstance(results, tuple) else (results,)


def written_back(module, full_check=True):
    model = onnx.ModelProto.FromString(opdialect.emit(module, "onnx"))
    onnx.checker.check_model(model, full_check=full_check)
    return model


def assert_close(found, expected, tolerance=1e-4):
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)


def open_sizes(model, inputs):
    """Checks each size that `model` states in one run, and returns the values that lack one."""
    probed = onnx.ModelProto()
    probed.CopyFrom(model)
    probed.graph.output.extend(model.graph.value_info)
    sizes = {}
    for info, array in zip(model.graph.input, inputs, strict=True):
        names = (dim.dim_param for dim in info.type.tensor_type.shape.dim)
        sizes.update(zip(names, array.shape, strict=True))
    lacking = []
    for info, array in zip(probed.graph.output, run_in_onnxruntime(probed, inputs), strict=True):
        if not info.type.tensor_type.HasField("shape"):
            lacking.append(info.name)
            continue
        for dim, size in zip(info.type.tensor_type.shape.dim, array.shape, strict=True):
            if dim.dim_param.isidentifier():
                # A size that depends on the data has a name of its own.
                assert sizes.setdefault(dim.dim_param, size) == size, info
            elif dim.WhichOneof("value"):
                assert eval(dim.dim_param or str(dim.dim_value), {}, sizes) == size, info
            else:
                lacking.append(info.name)
    return lacking
