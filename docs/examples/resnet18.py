"""ResNet-18 for inference. The same function runs on arrays and is traced with a named batch size.

Run this file to print the program.
"""

import numpy as np

import opdialect
from opdialect import TensorSpec

ops = opdialect.load("ms").stubs()

STAGES = (64, 128, 256, 512)


def conv_norm(x, layer, stride=1):
    padding = layer["kernel"].shape[-1] // 2
    x = ops.conv2d_ext(x, layer["kernel"], stride=stride, padding=padding)
    return ops.batch_norm_ext(x, layer["scale"], layer["shift"], layer["mean"], layer["var"])[0]


def residual_block(x, block):
    """A block that widens its input also halves the picture."""
    stride = 2 if "shortcut" in block else 1
    y = ops.relu(conv_norm(x, block["first"], stride))
    y = conv_norm(y, block["second"])
    if "shortcut" in block:
        x = conv_norm(x, block["shortcut"], stride)
    return ops.relu(ops.add(x, y))


def resnet18(images, weights):
    x = ops.relu(conv_norm(images, weights["stem"], stride=2))
    x, _ = ops.max_pool_with_indices(x, kernel_size=3, strides=2, pads=1)
    for block in weights["blocks"]:
        x = residual_block(x, block)
    x = ops.mean_ext(x, (2, 3))
    return ops.dense(x, weights["head"]["matrix"], weights["head"]["bias"])


def random_weights(seed=0, classes=1000):
    rng = np.random.default_rng(seed)

    def normal(shape, deviation):
        return rng.standard_normal(shape, np.float32) * np.float32(deviation)

    def layer(inputs, outputs, size):
        return {
            "kernel": normal((outputs, inputs, size, size), (inputs * size * size) ** -0.5),
            "scale": 1 + normal(outputs, 0.1),
            "shift": normal(outputs, 0.1),
            "mean": normal(outputs, 0.1),
            "var": np.exp(normal(outputs, 0.1)),
        }

    def block(inputs, outputs):
        shortcut = {"shortcut": layer(inputs, outputs, 1)} if inputs != outputs else {}
        return {
            "first": layer(inputs, outputs, 3),
            "second": layer(outputs, outputs, 3),
            **shortcut,
        }

    widths = [STAGES[0], *(width for width in STAGES for _ in range(2))]
    return {
        "stem": layer(3, STAGES[0], 7),
        "blocks": list(map(block, widths, widths[1:])),
        "head": {"matrix": normal((classes, STAGES[-1]), 0.05), "bias": normal(classes, 0.1)},
    }


def trace(weights, batch="batch", size=224):
    """The arguments are the images, then `opdialect.flatten(weights)`."""
    return opdialect.trace(resnet18, TensorSpec((batch, 3, size, size), "float32"), weights)


if __name__ == "__main__":
    print(trace(random_weights()))
