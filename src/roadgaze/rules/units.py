"""Units of measure. Each symbol is a dimension of its own, so km/h never adds to m/s."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache

from roadgaze.core.errors import InputError

_FACTOR = re.compile(r"([*/·]?)\s*(?:([A-Za-zµ°%]+)(?:\^?(-?\d))?|1)\s*")
_SPELLINGS = str.maketrans({"²": "^2", "³": "^3"})
_POWERS = {1: "", 2: "²", 3: "³"}


@dataclass(frozen=True)
class Unit:
    """Symbols with their powers, in alphabetical order. A pure number has none."""

    powers: tuple[tuple[str, int], ...] = ()

    def __mul__(self, other: "Unit") -> "Unit":
        return _product(self, other, 1)

    def __truediv__(self, other: "Unit") -> "Unit":
        return _product(self, other, -1)

    def __str__(self) -> str:
        spelled = [
            (symbol + _POWERS.get(abs(power), f"^{abs(power)}"), power > 0)
            for symbol, power in self.powers
        ]
        above = "·".join(text for text, up in spelled if up)
        below = "".join(f"/{text}" for text, up in spelled if not up)
        return (above or "1") + below if below else above


def parse_unit(text: str) -> Unit:
    """Read "m", "m/s", "m/s^2", "m/s²", "1/s" and the like. "1" is a pure number."""
    plain = text.strip().replace("**", "^").translate(_SPELLINGS)
    if _FACTOR.sub("", plain):
        raise InputError(f"{text!r} is not a unit. Write units as m, m/s, m/s^2, deg or 1.")
    unit = Unit()
    for operator, symbol, power in _FACTOR.findall(plain):
        if symbol:
            unit = _product(unit, Unit(((symbol, int(power or 1)),)), -1 if operator == "/" else 1)
    return unit


@cache
def _product(first: Unit, second: Unit, sign: int) -> Unit:
    powers = Counter(dict(first.powers))
    powers.update({symbol: sign * power for symbol, power in second.powers})
    return Unit(tuple(sorted(item for item in powers.items() if item[1])))


METRES, SECONDS, SQUARED_SPEED = map(parse_unit, ("m", "s", "m^2/s^2"))
