"""The commands of `generator`."""

from opdialect.libraries.ms.base import Value, op
from opdialect.libraries.ms.bodies import flat, positions
from opdialect.libraries.ms.creation.generator import MANUAL_SEED, RESEED, SET_STATE, STEP


def _byte_values() -> Value:
    return 256 ** positions(8)


def _bytes_of(word: Value) -> Value:
    # Rounding down gives a negative word its two's complement.
    return op.cast(word // _byte_values() % 256, "uint8")


def _word_of(eight_bytes: Value) -> Value:
    return op.sum_ext(op.cast(eight_bytes, "int64") * _byte_values(), (0,), True)


def _store(target: Value, word: Value) -> None:
    op.inplace_copy(target, op.reshape(word, target.shape))


@op.generator.body
def _(cmd: int, inputs: list[Value]) -> tuple[Value, Value, Value]:
    seed, offset = op.clone(flat(inputs[0])), op.clone(flat(inputs[1]))
    if cmd == STEP:
        _store(inputs[1], offset + flat(inputs[2]))
    elif cmd in (RESEED, SET_STATE, MANUAL_SEED):
        if cmd == SET_STATE:
            seed, offset = _word_of(inputs[2][:8]), _word_of(inputs[2][8:])
        else:
            seed = flat(op.random_seed() if cmd == RESEED else inputs[2])
            offset = op.zeros((1,), "int64")
        _store(inputs[0], seed)
        _store(inputs[1], offset)
    return seed, offset, op.concat((_bytes_of(seed), _bytes_of(offset)))
