"""Rules as JSON values that a person can read and edit. Reading them executes nothing."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from roadgaze.core.errors import InputError, suggestion
from roadgaze.rules.expressions import parse_expression
from roadgaze.rules.guards import And, Chance, Guard, Logistic, Not, Or
from roadgaze.rules.policy import Rule

MAX_DEPTH = 8
MAX_RULES = 1000
MAX_PARTS = 16
_KINDS = ("test", "chance", "all", "any", "not")


def write_rules(rules: Sequence[Rule]) -> list[dict[str, Any]]:
    return [{"from": r.source, "to": r.target, "when": _written(r.guard)} for r in rules]


def read_rules(value: Any, labels: Collection[str], units: Mapping[str, str]) -> tuple[Rule, ...]:
    """The rules in a JSON list, between `labels` and on the features in `units`."""
    if not isinstance(value, list) or len(value) > MAX_RULES:
        raise InputError(f"the rules must be a list of at most {MAX_RULES}.")
    rules = []
    for number, entry in enumerate(value, 1):
        try:
            fields = checked_keys(entry, required=("from", "to", "when"))
            source, target = (one_of(fields[key], labels, key) for key in ("from", "to"))
            rules.append(Rule(source, target, _read(fields["when"], units, 1)))
        except InputError as error:
            raise InputError(f"rule {number}: {error}") from error
    return tuple(rules)


def checked_keys(
    value: Any, *, required: Collection[str], optional: Collection[str] = ()
) -> Mapping[str, Any]:
    """A JSON object with all `required` keys and no unknown one. Any may carry a `note`."""
    if not isinstance(value, dict):
        raise InputError(f"expected {{...}} with {', '.join(required)}, not {_shown(value)}.")
    known = [*required, *optional, "note"]
    for key in (key for key in value if key not in known):
        raise InputError(f"{_shown(key)} is not a key here. {suggestion(key, known)}")
    for key in (key for key in required if key not in value):
        raise InputError(f'"{key}" is missing.')
    return value


def one_of(value: Any, choices: Collection[str], name: str) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f'"{name}" is {_shown(value)}. {suggestion(str(value)[:60], choices)}')
    return value


def number_in(value: Any, name: str, low: float = -1e300, high: float = 1e300) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not low <= value <= high:
        limits = f" from {low:g} to {high:g}" if math.isfinite(low * high) else ""
        raise InputError(f'"{name}" must be a number{limits}, not {_shown(value)}.')
    return float(value)


def _shown(value: Any) -> str:
    return (
        "{...}"
        if isinstance(value, dict)
        else "[...]"
        if isinstance(value, list)
        else repr(value)[:60]
    )


def _written(guard: Guard) -> dict[str, Any]:
    if isinstance(guard, And | Or):
        return {"all" if isinstance(guard, And) else "any": list(map(_written, guard.parts))}
    if isinstance(guard, Not):
        return {"not": _written(guard.part)}
    if isinstance(guard, Chance):
        return {"chance": float(f"{guard.value:.6g}")}
    return {
        "test": guard.expression.text,
        "above" if guard.slope > 0 else "below": float(f"{guard.threshold:.6g}"),
        "slope": float(f"{abs(guard.slope):.6g}"),
    }


def _read(value: Any, units: Mapping[str, str], depth: int) -> Guard:
    if depth > MAX_DEPTH:
        raise InputError(f"conditions are nested deeper than the limit of {MAX_DEPTH}.")
    kind = next((kind for kind in _KINDS if isinstance(value, dict) and kind in value), None)
    if kind is None:
        raise InputError(f"a condition is {{...}} with one of the keys {', '.join(_KINDS)}.")
    if kind == "test":
        return _read_test(value, units)
    inner = checked_keys(value, required=[kind])[kind]
    if kind == "chance":
        return Chance(number_in(inner, kind, 0, 1))
    if kind == "not":
        return Not(_read(inner, units, depth + 1))
    if not isinstance(inner, list) or not 0 < len(inner) <= MAX_PARTS:
        raise InputError(f'"{kind}" takes a list of 1 to {MAX_PARTS} conditions.')
    return (And if kind == "all" else Or)(tuple(_read(part, units, depth + 1) for part in inner))


def _read_test(value: Any, units: Mapping[str, str]) -> Logistic:
    fields = checked_keys(value, required=("test", "slope"), optional=("above", "below"))
    if ("above" in fields) == ("below" in fields) or not isinstance(fields["test"], str):
        raise InputError('a test has an expression as text, and either "above" or "below".')
    side = "above" if "above" in fields else "below"
    slope = number_in(fields["slope"], "slope", 1e-30, 1e30)
    expression = parse_expression(fields["test"], units)
    return Logistic(expression, number_in(fields[side], side), slope if side == "above" else -slope)
