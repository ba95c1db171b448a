"""Recurrent layers. The inputs of all steps are projected at once, and the rest is a loop.

`params` holds, for each layer and direction, the weights of the input and of the state, then their
biases if there are any, and then the projection of an LSTM that has one.
"""

from opdialect.api import Tensor, require
from opdialect.libraries.aten.base import Floating, Ints, Value, Values, ms, overload, rule
from opdialect.libraries.ms.rules import require_type

_GATES = {"lstm": 4, "gru": 3, "rnn_tanh": 1, "rnn_relu": 1}


def _step(
    kind: str, given: Value, recalled: Value, state: Value, cell: Value
) -> tuple[Value, Value]:
    """From the projections of the input and of the state. Only an LSTM uses its `cell`."""
    if kind == "lstm":
        admit, keep, candidate, emit = ms.split(given + recalled, 1, 4)
        cell = ms.sigmoid(keep) * cell + ms.sigmoid(admit) * ms.tanh(candidate)
        return ms.sigmoid(emit) * ms.tanh(cell), cell
    if kind == "gru":
        given_reset, given_update, given_candidate = ms.split(given, 1, 3)
        own_reset, own_update, own_candidate = ms.split(recalled, 1, 3)
        candidate = ms.tanh(given_candidate + ms.sigmoid(given_reset + own_reset) * own_candidate)
        return (state - candidate) * ms.sigmoid(given_update + own_update) + candidate, cell
    return ms.tanh(given + recalled) if kind == "rnn_tanh" else ms.relu(given + recalled), cell


def _direction(
    kind: str, x: Value, state: Value, cell: Value, weights: Values, is_backward: bool
) -> tuple[Value, Value, Value]:
    """The states of all steps in the order of time, the last state and the last cell."""
    has_biases, has_projection = len(weights) >= 4, len(weights) % 2 == 1
    given = ms.dense(x, weights[0], weights[2] if has_biases else None)
    count, states = x.shape[0], [state]
    for turn in range(count):
        recalled = ms.dense(state, weights[1], weights[3] if has_biases else None)
        now = ms.select_ext(given, 0, count - 1 - turn if is_backward else turn)
        state, cell = _step(kind, now, recalled, state, cell)
        if has_projection:
            state = ms.dense(state, weights[-1])
        states.append(state)
    history = ms.stack_ext(states[1:], 0)
    return ms.reverse_v2(history, (0,)) if is_backward else history, state, cell


def _layers(
    kind: str,
    input: Value,
    states: Value,
    cells: Value,
    params: Values,
    sides: int,
    batch_first: bool,
) -> tuple[Value, Value, Value]:
    x = ms.transpose_ext(input, 0, 1) if batch_first else input
    each = len(params) // states.shape[0]
    last_states: list[Value] = []
    last_cells: list[Value] = []
    for layer in range(states.shape[0] // sides):
        histories: list[Value] = []
        for side in range(sides):
            at = layer * sides + side
            weights = params[at * each : (at + 1) * each]
            history, state, cell = _direction(kind, x, states[at], cells[at], weights, side == 1)
            histories.append(history)
            last_states.append(state)
            last_cells.append(cell)
        x = ms.concat(histories, 2)
    output = ms.transpose_ext(x, 0, 1) if batch_first else x
    return output, ms.stack_ext(last_states, 0), ms.stack_ext(last_cells, 0)


def _output_type(
    kind: str,
    input: Tensor,
    states: Tensor,
    cells: Tensor,
    params: Values,
    has_biases: bool,
    num_layers: int,
    is_dropping: bool,
    bidirectional: bool,
    batch_first: bool,
) -> Tensor:
    require(not is_dropping, "dropout between recurrent layers is not supported in training")
    require(input.ndim == 3, f"'input' must have rank 3, got {input.shape}")
    require(states.ndim == 3 and cells.ndim == 3, "'hx' must have rank 3")
    require(input.shape[1 if batch_first else 0] > 0, f"'input' has no steps: {input.shape}")
    sides, width, hidden = 2 if bidirectional else 1, states.shape[2], cells.shape[2]
    leading = num_layers * sides, input.shape[0 if batch_first else 1]
    require_type(states, (*leading, width), input.dtype, "hx")
    require_type(cells, (*leading, hidden), input.dtype, "hx")
    rows = _GATES[kind] * hidden
    shapes: list[Ints] = []
    for at in range(num_layers * sides):
        shapes.extend([(rows, input.shape[2] if at < sides else sides * width), (rows, width)])
        if has_biases:
            shapes.extend([(rows,), (rows,)])
        if width != hidden:
            shapes.append((width, hidden))
    require(len(params) == len(shapes), f"'params' must hold {len(shapes)} tensors")
    for at, shape in enumerate(shapes):
        require_type(params[at], shape, input.dtype, "params")
    return Tensor((*input.shape[:2], sides * width), input.dtype)


@overload("lstm.input")
def lstm(
    input: Floating,
    hx: Values,
    params: Values,
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[Value, Value, Value]:
    """The last layer's states for all steps, and each layer's last state and last cell."""
    return _layers("lstm", input, hx[0], hx[1], params, 2 if bidirectional else 1, batch_first)


@rule(lstm)
def _(
    input: Tensor,
    hx: Values,
    params: Values,
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    require(len(hx) == 2, "'hx' must hold the states and the cells")
    options = has_biases, num_layers, train and dropout > 0, bidirectional, batch_first
    return _output_type("lstm", input, hx[0], hx[1], params, *options), hx[0], hx[1]


def _define_without_cells(kind: str) -> None:
    @overload(f"{kind}.input")
    def layers(
        input: Floating,
        hx: Floating,
        params: Values,
        has_biases: bool,
        num_layers: int,
        dropout: float,
        train: bool,
        bidirectional: bool,
        batch_first: bool,
    ) -> tuple[Value, Value]:
        """The last layer's states for all steps, and each layer's last state."""
        sides = 2 if bidirectional else 1
        output, states, _ = _layers(kind, input, hx, hx, params, sides, batch_first)
        return output, states

    @rule(layers)
    def _(
        input: Tensor,
        hx: Tensor,
        params: Values,
        has_biases: bool,
        num_layers: int,
        dropout: float,
        train: bool,
        bidirectional: bool,
        batch_first: bool,
    ) -> tuple[Tensor, Tensor]:
        options = has_biases, num_layers, train and dropout > 0, bidirectional, batch_first
        return _output_type(kind, input, hx, hx, params, *options), hx

    @overload(f"{kind}_cell")
    def one_step(
        input: Floating,
        hx: Floating,
        w_ih: Floating,
        w_hh: Floating,
        b_ih: Floating | None = None,
        b_hh: Floating | None = None,
    ) -> Value:
        """The next state."""
        return _step(kind, ms.dense(input, w_ih, b_ih), ms.dense(hx, w_hh, b_hh), hx, hx)[0]


for _kind in ("gru", "rnn_tanh", "rnn_relu"):
    _define_without_cells(_kind)


@overload("lstm_cell")
def lstm_cell(
    input: Floating,
    hx: Values,
    w_ih: Floating,
    w_hh: Floating,
    b_ih: Floating | None = None,
    b_hh: Floating | None = None,
) -> tuple[Value, Value]:
    """The next state and the next cell."""
    require(len(hx) == 2, "'hx' must hold the state and the cell")
    return _step("lstm", ms.dense(input, w_ih, b_ih), ms.dense(hx[0], w_hh, b_hh), hx[0], hx[1])
