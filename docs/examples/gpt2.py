"""GPT-2 in NumPy's style, with layer norm, GELU and attention written out.

The same function runs on arrays and is traced with named batch and sequence sizes. Run this file
to print the program.
"""

import math

import numpy as np

import opdialect
from opdialect import TensorSpec

ops = opdialect.load("ms").stubs()

VOCABULARY, POSITIONS, WIDTH, HEADS = 96, 64, 48, 4


def layer_norm(x, weights):
    centred = x - x.mean(-1, keepdims=True)
    variance = (centred * centred).mean(-1, keepdims=True)
    return weights["scale"] * (centred / np.sqrt(variance + 1e-5)) + weights["shift"]


def gelu(x):
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def linear(x, weights):
    return x @ weights["matrix"] + weights["bias"]


def attention(x, future, weights):
    batch, sequence, _ = x.shape
    query, key, value = (
        part.reshape(batch, sequence, HEADS, WIDTH // HEADS).transpose(0, 2, 1, 3)
        for part in ops.split(linear(x, weights["qkv"]), axis=2, output_num=3)
    )
    scores = query @ key.transpose(0, 1, 3, 2) * (WIDTH // HEADS) ** -0.5
    mixed = ops.softmax(future + scores, axis=3) @ value
    return linear(mixed.transpose(0, 2, 1, 3).reshape(x.shape), weights["output"])


def gpt2(tokens, weights):
    """The logits of the next token at each position."""
    sequence = tokens.shape[1]
    x = weights["tokens"][tokens] + ops.narrow(weights["positions"], 0, 0, sequence)
    future = ops.triu(ops.ones((sequence, sequence), "float32"), diagonal=1) * -1e30
    for block in weights["blocks"]:
        x = x + attention(layer_norm(x, block["first_norm"]), future, block)
        hidden = gelu(linear(layer_norm(x, block["second_norm"]), block["up"]))
        x = x + linear(hidden, block["down"])
    return layer_norm(x, weights["last_norm"]) @ weights["tokens"].T


def random_weights(layers=2, seed=0):
    rng = np.random.default_rng(seed)

    def normal(mean, deviation, *shape):
        return rng.normal(mean, deviation, shape).astype(np.float32)

    def norm():
        return {"scale": normal(1, 0.1, WIDTH), "shift": normal(0, 0.1, WIDTH)}

    def dense(inputs, outputs):
        return {"matrix": normal(0, inputs**-0.5, inputs, outputs), "bias": normal(0, 0.1, outputs)}

    def block():
        return {
            "first_norm": norm(),
            "qkv": dense(WIDTH, 3 * WIDTH),
            "output": dense(WIDTH, WIDTH),
            "second_norm": norm(),
            "up": dense(WIDTH, 4 * WIDTH),
            "down": dense(4 * WIDTH, WIDTH),
        }

    return {
        "tokens": normal(0, 0.2, VOCABULARY, WIDTH),
        "positions": normal(0, 0.2, POSITIONS, WIDTH),
        "blocks": [block() for _ in range(layers)],
        "last_norm": norm(),
    }


def trace(weights, batch="batch", sequence="sequence"):
    """The arguments are `tokens`, then `opdialect.flatten(weights)`."""
    return opdialect.trace(gpt2, TensorSpec((batch, sequence), "int64"), weights)


if __name__ == "__main__":
    print(trace(random_weights()))
