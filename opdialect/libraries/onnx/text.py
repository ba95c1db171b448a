"""Operators on sequences of tokens."""

from typing import Literal

from opdialect.api import Tensor, require
from opdialect.libraries.ms.bodies import as_dtype, flat, positions, sums_at
from opdialect.libraries.onnx.base import Floats, Ints, Value, body, ms, rule


@body("TfIdfVectorizer", differentiable=False)
def tf_idf(
    X: Value,
    max_gram_length: int,
    max_skip_count: int,
    min_gram_length: int,
    mode: Literal["TF", "IDF", "TFIDF"],
    ngram_counts: Ints,
    ngram_indexes: Ints,
    pool_int64s: Ints | None,
    pool_strings: tuple[str, ...] | None,
    weights: Floats | None,
) -> Value:
    assert pool_int64s is not None and not pool_strings, "it needs a pool of integers"
    tokens = as_dtype(X if X.ndim == 2 else ms.expand_dims(X, 0), "int64")
    pool, bounds = ms.tuple_to_tensor(pool_int64s, "int64"), [*ngram_counts, len(pool_int64s)]
    counts: list[Value] = []
    for length in range(1, len(bounds)):
        grams = ms.reshape(pool[bounds[length - 1] : bounds[length]], (-1, length))
        found = ms.zeros((tokens.shape[0], grams.shape[0]), "float32")
        if min_gram_length <= length <= max_gram_length and grams.shape[0] > 0:
            # A single token has nothing to skip, and no skip can be longer than the sequence.
            most = 0 if length == 1 else min(max_skip_count, tokens.shape[1])
            for skip in range(most + 1):
                found = found + _occurrences(tokens, grams, skip + 1)
        counts.append(found)
    scores = ms.concat(counts, 1)
    if mode == "IDF":
        scores = ms.clamp_scalar(scores, None, 1)
    if mode != "TF" and weights:
        scores = scores * ms.tuple_to_tensor(weights, "float32")
    result = sums_at(scores, 1, ms.tuple_to_tensor(ngram_indexes, "int64"), max(ngram_indexes) + 1)
    return result if X.ndim == 2 else flat(result)


@rule("TfIdfVectorizer")
def _(X: Tensor, ngram_indexes: Ints) -> Tensor:
    require(X.ndim in (1, 2), f"'X' must have rank 1 or 2, got {X.shape}")
    return Tensor((*X.shape[:-1], max(ngram_indexes) + 1), "float32")


def _occurrences(tokens: Value, grams: Value, gap: int) -> Value:
    """How often each row of `tokens` holds each row of `grams`, with its tokens `gap` apart."""
    (batch, size), (known, length) = tokens.shape, grams.shape
    starts = max(size - (length - 1) * gap, 0)
    places = ms.expand_dims(positions(starts), 1) + positions(length) * gap
    windows = ms.reshape(ms.index_select(tokens, 1, flat(places)), (batch * starts, length))
    # Equal rows get one number, which spares comparing every window with every n-gram.
    distinct, numbers, _ = ms.unique_dim(ms.concat((grams, windows), 0), True, True, 0)
    seen = ms.reshape(numbers[known:], (batch, starts))
    tallies = ms.zeros((batch, distinct.shape[0]), "float32")
    tallies = ms.scatter_add_ext(tallies, 1, seen, ms.ones_like_ext(seen, "float32"))
    return ms.index_select(tallies, 1, numbers[:known])
