"""Recurrent layers. The inputs of all steps are projected at once, and the rest is a loop."""

from typing import Literal, TypeAlias

from opdialect.api import Tensor, require
from opdialect.libraries.ms.bodies import along, floated, rounded_like, zero_where
from opdialect.libraries.ms.rules import require_shape
from opdialect.libraries.onnx.base import Floats, Ints, Value, body, ms, rule

Direction: TypeAlias = Literal["forward", "reverse", "bidirectional"]
Names: TypeAlias = tuple[str, ...]

_PLAIN = ("Sigmoid", "Tanh", "Relu", "Softsign", "Softplus")
_ALPHAS = {
    "Affine": 1.0,
    "Elu": 1.0,
    "HardSigmoid": 0.2,
    "LeakyRelu": 0.01,
    "ScaledTanh": 1.0,
    "ThresholdedRelu": 1.0,
}
_BETAS = {"Affine": 0.0, "HardSigmoid": 0.5, "ScaledTanh": 1.0}
"""The activations that take each parameter, with its default."""


def _activations(given: Names | None, usual: Names, directions: int) -> list[str]:
    """Those of the first direction, and then those of the second."""
    names = list(given) if given else list(usual) * directions
    needed = len(usual) * directions
    require(len(names) >= needed, f"'activations' must have {needed} names, got {names}")
    for name in names:
        require(name in _PLAIN or name in _ALPHAS, f"'{name}' is no activation of ONNX")
    return names


def _parameters(names: list[str], given: Floats | None, defaults: dict[str, float]) -> list[float]:
    """One for each activation. Those that take this parameter use up the given values in turn."""
    values, used = [0.0] * len(names), 0
    for at, name in enumerate(names):
        if name in defaults:
            values[at] = given[used] if given is not None and used < len(given) else defaults[name]
            used += 1
    return values


def _activated(x: Value, name: str, alpha: float, beta: float) -> Value:
    if name == "Sigmoid":
        return ms.sigmoid(x)
    if name == "Tanh":
        return ms.tanh(x)
    if name == "Relu":
        return ms.relu(x)
    if name == "Softsign":
        return x / (1 + abs(x))
    if name == "Softplus":
        return ms.softplus_ext(x)
    if name == "Affine":
        return x * alpha + beta
    if name == "Elu":
        return ms.elu_ext(x, alpha)
    if name == "HardSigmoid":
        return ms.clamp_scalar(x * alpha + beta, 0, 1)
    if name == "LeakyRelu":
        return ms.leaky_relu_ext(x, alpha)
    if name == "ScaledTanh":
        return ms.tanh(x * beta) * alpha
    return zero_where(x <= alpha, x)


def _clipped(x: Value, clip: float | None) -> Value:
    return x if clip is None else ms.clamp_scalar(x, -clip, clip)


def _time_first(tensor: Value, layout: int) -> Value:
    """Exchanges the batch with the steps or the directions, if `layout` puts it first."""
    return ms.transpose_ext(tensor, 0, 1) if layout else tensor


def _projected(X: Value, W: Value, side: int, layout: int) -> Value:
    """Of shape (steps, batch, gates * hidden)."""
    return ms.dense(floated(_time_first(X, layout)), floated(ms.select_ext(W, 0, side)))


def _biases(B: Value | None, W: Value, side: int) -> tuple[Value, Value]:
    """That for the input and that for the hidden state."""
    width = W.shape[1]
    both = floated(ms.new_zeros(W, (2 * width,)) if B is None else ms.select_ext(B, 0, side))
    return ms.narrow(both, 0, 0, width), ms.narrow(both, 0, width, width)


def _initial(state: Value | None, inputs: Value, hidden: int, side: int, layout: int) -> Value:
    if state is None:
        return ms.new_zeros(inputs, (inputs.shape[1], hidden))
    return floated(ms.select_ext(state, 1 if layout else 0, side))


def _is_backward(direction: str, side: int) -> bool:
    return direction == "reverse" or side == 1


def _steps(count: int, backward: bool) -> list[int]:
    return [count - 1 - step if backward else step for step in range(count)]


def _advanced(new: Value, old: Value, step: int, sequence_lens: Value | None) -> Value:
    """A sequence that has no such step keeps its state."""
    if sequence_lens is None:
        return new
    return ms.select(along(sequence_lens, 0, 2) > step, new, old)


def _history(states: list[Value], backward: bool, sequence_lens: Value | None) -> Value:
    """All states but the initial one, in the order of time, with zeros after a sequence's end."""
    count = len(states) - 1
    history = ms.narrow(ms.stack_ext(states, 0), 0, 1, count)
    if backward:
        history = ms.reverse_v2(history, (0,))
    if sequence_lens is None:
        return history
    steps = along(ms.arange(0, count, 1), 0, 3)
    return zero_where(steps >= along(sequence_lens, 1, 3), history)


def _joined_histories(histories: list[Value], X: Value, layout: int) -> Value:
    joined = rounded_like(ms.stack_ext(histories, 1), X)
    return ms.transpose(joined, (2, 0, 1, 3)) if layout else joined


def _joined_states(states: list[Value], X: Value, layout: int) -> Value:
    return rounded_like(ms.stack_ext(states, 1 if layout else 0), X)


def _layer_types(
    X: Tensor,
    W: Tensor,
    R: Tensor,
    B: Tensor | None,
    sequence_lens: Tensor | None,
    initial_h: Tensor | None,
    direction: str,
    hidden_size: int | None,
    layout: int,
    gates: int,
) -> tuple[Tensor, Tensor]:
    """Those of the history and of a state."""
    require(X.ndim == 3, f"'X' must have rank 3, got {X.shape}")
    require(R.ndim == 3, f"'R' must have rank 3, got {R.shape}")
    sides = 2 if direction == "bidirectional" else 1
    hidden = R.shape[2] if hidden_size is None else hidden_size
    steps, batch = X.shape[1 if layout else 0], X.shape[0 if layout else 1]
    state: Ints = (batch, sides, hidden) if layout else (sides, batch, hidden)
    history = (batch, steps, sides, hidden) if layout else (steps, sides, batch, hidden)
    require_shape(W, (sides, gates * hidden, X.shape[2]), "W")
    require_shape(R, (sides, gates * hidden, hidden), "R")
    require_shape(B, (sides, 2 * gates * hidden), "B")
    require_shape(sequence_lens, (batch,), "sequence_lens")
    require_shape(initial_h, state, "initial_h")
    return Tensor(history, X.dtype), Tensor(state, X.dtype)


@body("RNN", since=7)
def rnn(
    X: Value,
    W: Value,
    R: Value,
    B: Value | None,
    sequence_lens: Value | None,
    initial_h: Value | None,
    activation_alpha: Floats | None,
    activation_beta: Floats | None,
    activations: Names | None,
    clip: float | None,
    direction: Direction,
    hidden_size: int | None,
    layout: int = 0,
) -> tuple[Value, Value]:
    sides, _, hidden = R.shape
    names = _activations(activations, ("Tanh",), sides)
    alphas = _parameters(names, activation_alpha, _ALPHAS)
    betas = _parameters(names, activation_beta, _BETAS)
    histories: list[Value] = []
    finals: list[Value] = []
    for side in range(sides):
        input_bias, hidden_bias = _biases(B, W, side)
        inputs = _projected(X, W, side, layout) + (input_bias + hidden_bias)
        recurrence, backward = floated(ms.select_ext(R, 0, side)).T, _is_backward(direction, side)
        h = _initial(initial_h, inputs, hidden, side, layout)
        states = [h]
        for step in _steps(inputs.shape[0], backward):
            total = _clipped(ms.select_ext(inputs, 0, step) + h @ recurrence, clip)
            new_h = _activated(total, names[side], alphas[side], betas[side])
            h = _advanced(new_h, h, step, sequence_lens)
            states.append(h)
        histories.append(_history(states, backward, sequence_lens))
        finals.append(h)
    return _joined_histories(histories, X, layout), _joined_states(finals, X, layout)


@body("GRU", since=7)
def gru(
    X: Value,
    W: Value,
    R: Value,
    B: Value | None,
    sequence_lens: Value | None,
    initial_h: Value | None,
    activation_alpha: Floats | None,
    activation_beta: Floats | None,
    activations: Names | None,
    clip: float | None,
    direction: Direction,
    hidden_size: int | None,
    linear_before_reset: int,
    layout: int = 0,
) -> tuple[Value, Value]:
    """The weights hold the update gate, the reset gate and the candidate, in this order."""
    sides, _, hidden = R.shape
    names = _activations(activations, ("Sigmoid", "Tanh"), sides)
    alphas = _parameters(names, activation_alpha, _ALPHAS)
    betas = _parameters(names, activation_beta, _BETAS)
    parts = (2 * hidden, hidden)
    histories: list[Value] = []
    finals: list[Value] = []
    for side in range(sides):
        f, g = 2 * side, 2 * side + 1
        input_bias, hidden_bias = _biases(B, W, side)
        inputs = _projected(X, W, side, layout) + input_bias
        gate_weights, own_weights = ms.split_with_size(floated(ms.select_ext(R, 0, side)), parts)
        gate_bias, own_bias = ms.split_with_size(hidden_bias, parts)
        backward = _is_backward(direction, side)
        h = _initial(initial_h, inputs, hidden, side, layout)
        states = [h]
        for step in _steps(inputs.shape[0], backward):
            gate_input, own_input = ms.split_with_size(ms.select_ext(inputs, 0, step), parts, 1)
            gates = _clipped(gate_input + ms.dense(h, gate_weights, gate_bias), clip)
            update, reset = ms.split(_activated(gates, names[f], alphas[f], betas[f]), 1, 2)
            if linear_before_reset:
                recalled = reset * ms.dense(h, own_weights, own_bias)
            else:
                recalled = ms.dense(reset * h, own_weights, own_bias)
            total = _clipped(own_input + recalled, clip)
            candidate = _activated(total, names[g], alphas[g], betas[g])
            h = _advanced((1 - update) * candidate + update * h, h, step, sequence_lens)
            states.append(h)
        histories.append(_history(states, backward, sequence_lens))
        finals.append(h)
    return _joined_histories(histories, X, layout), _joined_states(finals, X, layout)


def _define_rule(op_type: str, gates: int) -> None:
    @rule(op_type)
    def _(
        X: Tensor,
        W: Tensor,
        R: Tensor,
        B: Tensor | None,
        sequence_lens: Tensor | None,
        initial_h: Tensor | None,
        direction: str,
        hidden_size: int | None,
        layout: int,
    ) -> tuple[Tensor, Tensor]:
        return _layer_types(
            X, W, R, B, sequence_lens, initial_h, direction, hidden_size, layout, gates
        )


_define_rule("RNN", 1)
_define_rule("GRU", 3)


def _peeped(gate: Value, cell: Value, P: Value | None, side: int, at: int) -> Value:
    """Adds the cell, weighted by the peephole of the gate `at`."""
    if P is None:
        return gate
    hidden = cell.shape[1]
    return gate + cell * ms.narrow(ms.select_ext(P, 0, side), 0, at * hidden, hidden)


@body("LSTM", since=7)
def lstm(
    X: Value,
    W: Value,
    R: Value,
    B: Value | None,
    sequence_lens: Value | None,
    initial_h: Value | None,
    initial_c: Value | None,
    P: Value | None,
    activation_alpha: Floats | None,
    activation_beta: Floats | None,
    activations: Names | None,
    clip: float | None,
    direction: Direction,
    hidden_size: int | None,
    input_forget: int,
    layout: int = 0,
) -> tuple[Value, Value, Value]:
    """The weights hold the input, output and forget gates and the candidate, in this order."""
    sides, _, hidden = R.shape
    names = _activations(activations, ("Sigmoid", "Tanh", "Tanh"), sides)
    alphas = _parameters(names, activation_alpha, _ALPHAS)
    betas = _parameters(names, activation_beta, _BETAS)
    histories: list[Value] = []
    finals: list[Value] = []
    cells: list[Value] = []
    for side in range(sides):
        f, g, last = 3 * side, 3 * side + 1, 3 * side + 2
        input_bias, hidden_bias = _biases(B, W, side)
        inputs = _projected(X, W, side, layout) + (input_bias + hidden_bias)
        recurrence, backward = floated(ms.select_ext(R, 0, side)).T, _is_backward(direction, side)
        h = _initial(initial_h, inputs, hidden, side, layout)
        cell = _initial(initial_c, inputs, hidden, side, layout)
        states = [h]
        for step in _steps(inputs.shape[0], backward):
            totals = ms.select_ext(inputs, 0, step) + h @ recurrence
            admit, emit, keep, candidate = ms.split(totals, 1, 4)
            admit = _clipped(_peeped(admit, cell, P, side, 0), clip)
            admit = _activated(admit, names[f], alphas[f], betas[f])
            if input_forget:
                keep = 1 - admit
            else:
                keep = _clipped(_peeped(keep, cell, P, side, 2), clip)
                keep = _activated(keep, names[f], alphas[f], betas[f])
            candidate = _activated(_clipped(candidate, clip), names[g], alphas[g], betas[g])
            cell = _advanced(keep * cell + admit * candidate, cell, step, sequence_lens)
            emit = _clipped(_peeped(emit, cell, P, side, 1), clip)
            emit = _activated(emit, names[f], alphas[f], betas[f])
            new_h = emit * _activated(cell, names[last], alphas[last], betas[last])
            h = _advanced(new_h, h, step, sequence_lens)
            states.append(h)
        histories.append(_history(states, backward, sequence_lens))
        finals.append(h)
        cells.append(cell)
    history = _joined_histories(histories, X, layout)
    return history, _joined_states(finals, X, layout), _joined_states(cells, X, layout)


@rule("LSTM")
def _(
    X: Tensor,
    W: Tensor,
    R: Tensor,
    B: Tensor | None,
    sequence_lens: Tensor | None,
    initial_h: Tensor | None,
    initial_c: Tensor | None,
    P: Tensor | None,
    direction: str,
    hidden_size: int | None,
    layout: int,
) -> tuple[Tensor, Tensor, Tensor]:
    history, state = _layer_types(
        X, W, R, B, sequence_lens, initial_h, direction, hidden_size, layout, 4
    )
    require_shape(initial_c, state.shape, "initial_c")
    require_shape(P, (R.shape[0], 3 * R.shape[2]), "P")
    return history, state, state
