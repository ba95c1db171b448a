"""Ways to damage bytes and JSON, whatever their format."""

import copy

EDGES = [-(2**63), -(2**31), -7, -2, -1, 0, 1, 2, 3, 5, 33, 65, 2**31, 2**40, 2**62, 2**63 - 1]
"""Numbers that fit int64, at which a size, an axis or an offset tends to go wrong."""

NAMES = ["", " ", "a b", "0", "?", "é", "a\nb", 'a"b', "a\\", "\0", "%x", "None", "min", "x" * 300]

_STRAYS = [None, True, 0.5, float("nan"), 1e308, 2**63, 2**70, 10**400, "x\ud800", [], {}, [[1]]]


def damaged_bytes(draw, data, start=0):
    """With one change at `start` or after it."""
    at = draw.randrange(start, len(data))
    before, after = data[:at], data[at:]
    match draw.randrange(6):
        case 0:
            return before
        case 1:
            return before + after[draw.randint(1, 8) :]
        case 2:
            return before + draw.randbytes(draw.randint(1, 8)) + after
        case 3:
            run = draw.choice([b"\0", b"\xff"]) * draw.choice([1, 2, 4, 8])
            return before + run + after[len(run) :]
        case _:
            return before + bytes([after[0] ^ 1 << draw.randrange(8)]) + after[1:]


def places_in(value):
    """Each list or dict in some JSON, with each of its indices or keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places_in(value[key])


def damage_json(draw, places):
    """Changes one of `places`. Most changes keep its type, so that they pass the first checks."""
    holder, key = draw.choice(places)
    value, way = holder[key], draw.random()
    if way < 0.1:
        del holder[key]
    elif way < 0.2:
        holder[key] = copy.deepcopy(draw.choice(_STRAYS))
    elif way < 0.6 and isinstance(value, int | str):
        holder[key] = draw.choice(EDGES if isinstance(value, int) else NAMES)
    elif way < 0.4 and isinstance(value, list):
        holder[key] = value * draw.choice([0, 2, 40])
    else:
        alike = [other[key] for other, other_key in places if other_key == key]
        holder[key] = copy.deepcopy(draw.choice(alike))
