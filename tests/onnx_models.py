"""Tiny ONNX models, written in ONNX's own text format."""

import onnx
from onnx import numpy_helper

import opdialect


def model_of(text, opset=18, **weights):
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "my" : 1, "local" : 1]>'
    model = onnx.parser.parse_model(header + text)
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in weights.items())
    return model


def function_of(text, opset=18):
    """A function of the domain `local`, to follow the graph."""
    return f'<domain: "local", opset_import: ["" : {opset}, "local" : 1]>{text}'


def saved(folder, model):
    path = folder / "model.onnx"
    path.write_bytes((model_of(model) if isinstance(model, str) else model).SerializeToString())
    return path


def main_of(*sources):
    return opdialect.Program(opdialect.read(*sources))["main"]


def inferred(*sources):
    """The shapes of the model's outputs."""
    context = opdialect.new_context()
    module = opdialect.read(*sources, context=context)
    opdialect.run_passes(module, "infer-shapes", context, verify_each=True)
    main = module.body.block.last_op
    return [opdialect.TensorSpec.of(each).shape for each in main.function_type.outputs]


def written(module, context=None):
    model = onnx.ModelProto.FromString(opdialect.emit(module, "onnx", context))
    onnx.checker.check_model(model, full_check=True)
    return model
