"""Writes two tiny ONNX models into the current folder."""

import numpy as np
import onnx

HEADER = '<ir_version: 10, opset_import: ["" : 18, "my" : 1]>'

MODELS = {
    "tokens.onnx": """
        tokens (float[batch, length, 3] x) => (float[rows, 2] y) <int64[2] flat = {-1, 2}> {
            [project] h = MatMul(x, weights)
            [merge] y = Reshape(h, flat)
        }""",
    "custom.onnx": """
        custom (float[n, 3] x) => (float[rows, 2] y) {
            [repeat] twice = my.RepeatRows <times = 2> (x)
            [project] y = MatMul(twice, weights)
        }""",
}

for name, text in MODELS.items():
    model = onnx.parser.parse_model(HEADER + text)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((3, 2), "f"), "weights"))
    onnx.save(model, name)
