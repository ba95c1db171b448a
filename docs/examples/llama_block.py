"""A Llama decoder block: causal grouped-query attention with rotary positions, then a gated MLP.

The same function runs on arrays and is traced with named batch and sequence sizes. Run this file
to print the program.
"""

import numpy as np

import opdialect
from opdialect import TensorSpec

ops = opdialect.load("ms").stubs()

WIDTH, HIDDEN, HEAD_WIDTH, KEY_HEADS = 256, 688, 32, 2


def rms_norm(x, scale):
    return scale * (x * ops.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6))


def heads(x, matrix):
    """Projects to [batch, key head, query head of that key, sequence, head width]."""
    batch, sequence, _ = x.shape
    group = matrix.shape[1] // (KEY_HEADS * HEAD_WIDTH)
    split = ops.reshape(x @ matrix, (batch, sequence, KEY_HEADS, group, HEAD_WIDTH))
    return ops.transpose(split, (0, 2, 3, 1, 4))


def rotate(x, cos, sin):
    first, second = ops.split(x, axis=-1, output_num=2)
    return x * cos + ops.concat((-second, first), axis=-1) * sin


def attention(x, cos, sin, weights):
    query = rotate(heads(x, weights["query"]), cos, sin)
    key = rotate(heads(x, weights["key"]), cos, sin)
    scores = query @ ops.transpose(key, (0, 1, 2, 4, 3)) * HEAD_WIDTH**-0.5
    sequence = x.shape[1]
    future = ops.triu(ops.ones((sequence, sequence), "float32"), diagonal=1)
    mixed = ops.softmax(scores + future * -1e30) @ heads(x, weights["value"])
    return ops.reshape(ops.transpose(mixed, (0, 3, 1, 2, 4)), x.shape) @ weights["output"]


def llama_block(x, cos, sin, weights):
    x = x + attention(rms_norm(x, weights["attention_scale"]), cos, sin, weights)
    normed = rms_norm(x, weights["mlp_scale"])
    return x + (ops.silu(normed @ weights["gate"]) * (normed @ weights["up"])) @ weights["down"]


def rotary_tables(sequence):
    """The `cos` and `sin` of each position's angles."""
    angles = np.outer(np.arange(sequence), 10000 ** -(np.arange(0, HEAD_WIDTH, 2) / HEAD_WIDTH))
    angles = np.tile(angles, 2).astype(np.float32)
    return np.cos(angles), np.sin(angles)


def random_weights(seed=0):
    rng = np.random.default_rng(seed)
    matrices = {
        "query": (WIDTH, WIDTH),
        "key": (WIDTH, KEY_HEADS * HEAD_WIDTH),
        "value": (WIDTH, KEY_HEADS * HEAD_WIDTH),
        "output": (WIDTH, WIDTH),
        "gate": (WIDTH, HIDDEN),
        "up": (WIDTH, HIDDEN),
        "down": (HIDDEN, WIDTH),
    }
    weights = {name: rng.normal(0, shape[0] ** -0.5, shape) for name, shape in matrices.items()}
    weights |= {name: rng.normal(1, 0.1, WIDTH) for name in ("attention_scale", "mlp_scale")}
    return {name: array.astype(np.float32) for name, array in weights.items()}


def trace(weights, batch="batch", sequence="sequence"):
    """The arguments are `x`, `cos` and `sin`, then `opdialect.flatten(weights)`."""
    table = TensorSpec((sequence, HEAD_WIDTH), "float32")
    x = TensorSpec((batch, sequence, WIDTH), "float32")
    return opdialect.trace(llama_block, x, table, table, weights)


if __name__ == "__main__":
    print(trace(random_weights()))
