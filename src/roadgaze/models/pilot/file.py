"""The rules file: JSON that a person can read and edit. Nothing in it is ever executed."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar, cast

from roadgaze.core.errors import InputError, reading
from roadgaze.core.limits import MAX_SETTINGS_BYTES, check_file_size
from roadgaze.models.pilot.rules import (
    FEATURES,
    OBJECT,
    SHIFTS,
    GazeRules,
    Kind,
    SizeRow,
    blank_policy,
    units_of,
)
from roadgaze.models.pilot.scene import ROAD_CENTRE
from roadgaze.models.pilot.spots import LEAST_SIGMA_DEG, Spot
from roadgaze.rules.document import (
    MAX_DEPTH,
    checked_keys,
    number_in,
    one_of,
    read_rules,
    write_rules,
)
from roadgaze.rules.policy import Policy

FORMAT_VERSION = 1
MOST_SPOTS = 16
_REQUIRED = ("format_version", "kind", "step_s", "rules", "spots")
_OPTIONAL = (
    *("stray", "merge", "road_centre", "mirrors_px", "frame_px", "markov_chain"),
    *("trained_on", "sizes", "ranges"),
)
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
T = TypeVar("T")


def rules_text(rules: GazeRules) -> str:
    """The file's text, with a line for each rule, spot or row."""
    fields = {
        "format_version": FORMAT_VERSION,
        "kind": rules.kind,
        "step_s": rules.step_s,
        "rules": write_rules(rules.policy.rules),
        "spots": {name: _rounded(asdict(spot)) for name, spot in rules.spots.items()},
        "stray": _rounded(rules.stray),
        "merge": rules.merge if rules.kind == "objects" else None,
        "road_centre": _rounded(rules.road_centre),
        "mirrors_px": rules.mirrors_px or None,
        "frame_px": rules.frame_wh,
        "markov_chain": rules.markov_chain and write_rules(rules.markov_chain.rules),
        "trained_on": rules.trained_on or None,
        "sizes": [_rounded(asdict(row)) for row in rules.sizes] or None,
        "ranges": _rounded(rules.ranges) or None,
    }
    entries = (f'  "{key}": {_block(value)}' for key, value in fields.items() if value is not None)
    return "{\n" + ",\n".join(entries) + "\n}\n"


def read_gaze_rules(path: Path) -> GazeRules:
    check_file_size(path, MAX_SETTINGS_BYTES)
    with reading(path):
        text = path.read_text(encoding="utf-8-sig")
    try:
        return _parsed(json.loads(text, object_pairs_hook=_without_repeats))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}, column {error.colno} is not valid JSON: {error.msg}."
        ) from error
    except RecursionError as error:
        raise InputError(f"{path} is nested deeper than the limit of {MAX_DEPTH}.") from error
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error


def _parsed(value: Any) -> GazeRules:
    if not isinstance(value, dict) or "format_version" not in value or "rules" not in value:
        raise InputError('this is not a rules file, which has "format_version" and "rules".')
    if number_in(value["format_version"], "format_version", 1) > FORMAT_VERSION:
        raise InputError("it was written by a newer roadgaze. Upgrade to read it.")
    fields = checked_keys(value, required=_REQUIRED, optional=_OPTIONAL)
    kind = cast(Kind, one_of(fields["kind"], FEATURES, "kind"))
    spots = _named(fields, "spots", _spot)
    _check_spots(spots, kind)
    if not isinstance(merge := fields.get("merge", True), bool):
        raise InputError('"merge" must be true or false.')
    frame = fields.get("frame_px") and _pair(fields["frame_px"], "frame_px", 1, 1e6)
    return GazeRules(
        kind,
        _policy(fields["rules"], kind, spots),
        number_in(fields["step_s"], "step_s", 0.001, 10),
        spots,
        stray=number_in(fields.get("stray", GazeRules.stray), "stray", 1e-6, 0.99),
        merge=merge,
        road_centre=_pair(fields.get("road_centre", [0.5, 0.5]), "road_centre", 0, 1),
        mirrors_px=_named(
            fields, "mirrors_px", lambda box: _numbers(box, "a mirror", 4, -1e6, 1e6)
        ),
        frame_wh=(int(frame[0]), int(frame[1])) if frame else None,
        markov_chain=_policy(fields["markov_chain"], kind, spots)
        if "markov_chain" in fields
        else None,
        trained_on=_named(
            fields, "trained_on", lambda runs: [*map(_name, _list(runs, "the runs"))]
        ),
        sizes=[_size_row(row) for row in _list(fields.get("sizes", []), "sizes")],
        ranges=_named(fields, "ranges", lambda ends: _pair(ends, "a range", -1e300, 1e300)),
    )


def _policy(value: Any, kind: Kind, spots: Mapping[str, Spot]) -> Policy:
    blank = blank_policy(kind, list(spots))
    rules = read_rules(value, blank.labels, units_of(kind))
    for number, rule in enumerate(rules, 1):
        if kind == "objects" and rule.source not in SHIFTS:
            raise InputError(
                f'rule {number}: "from" is one of {", ".join(SHIFTS)}; a jump counts as STAY.'
            )
    return replace(blank, rules=rules)


def _check_spots(spots: Mapping[str, Spot], kind: Kind) -> None:
    if not 0 < len(spots) <= MOST_SPOTS or len({name.upper() for name in spots}) < len(spots):
        raise InputError(f'"spots" must have 1 to {MOST_SPOTS} entries with different names.')
    if kind == "objects" and not {OBJECT, ROAD_CENTRE} <= spots.keys():
        raise InputError(f'rules over objects need the spots "{OBJECT}" and "{ROAD_CENTRE}".')


def _spot(value: Any) -> Spot:
    fields = checked_keys(value, required=(), optional=("share", "offset_deg", "sigma_deg"))
    offset = fields.get("offset_deg", [0, 0])
    return Spot(
        number_in(fields.get("share", Spot.share), "share", 1e-9, 1),
        None if offset is None else _pair(offset, "offset_deg", -1000, 1000),
        _pair(fields.get("sigma_deg", [*Spot.sigma_deg]), "sigma_deg", LEAST_SIGMA_DEG, 1000),
    )


def _size_row(value: Any) -> SizeRow:
    names = ("tests", "size", "training", "held_out")
    fields = checked_keys(value, required=(*names, "chosen"))
    tests, size, training, held_out = (number_in(fields[name], name) for name in names)
    return SizeRow(int(tests), int(size), training, held_out, bool(fields["chosen"]))


def _named(fields: Mapping[str, Any], key: str, read: Callable[[Any], T]) -> dict[str, T]:
    if not isinstance(entries := fields.get(key, {}), dict):
        raise InputError(f'"{key}" must be {{...}} with an entry for each name.')
    found = {}
    for name, value in zip(map(_name, entries), entries.values(), strict=True):
        try:
            found[name] = read(value)
        except InputError as error:
            raise InputError(f"{key}, {name}: {error}") from error
    return found


def _name(value: Any) -> str:
    if _UNPRINTABLE.search(name := str(value)):
        raise InputError(f"the name {name[:60]!a} has a character that cannot be shown.")
    return name


def _list(value: Any, name: str) -> list[Any]:
    if not isinstance(value, list):
        raise InputError(f"{name} must be a list.")
    return value


def _numbers(value: Any, name: str, count: int, low: float, high: float) -> list[float]:
    if len(_list(value, name)) != count:
        raise InputError(f"{name} must be a list of {count} numbers.")
    return [number_in(each, name, low, high) for each in value]


def _pair(value: Any, name: str, low: float, high: float) -> tuple[float, float]:
    first, second = _numbers(value, name, 2, low, high)
    return first, second


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for key, value in pairs:
        if key in entries:
            raise InputError(f'the key "{key[:60]}" stands twice in one place. Keep one.')
        entries[key] = value
    return entries


def _rounded(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_rounded, value))
    return float(f"{value:.5g}") if isinstance(value, float) else value


def _block(value: Any) -> str:
    def line(each: Any) -> str:
        return json.dumps(each, ensure_ascii=False, allow_nan=False)

    if isinstance(value, Mapping):
        return "{\n" + ",\n".join(f"    {line(k)}: {line(v)}" for k, v in value.items()) + "\n  }"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(f"    {line(each)}" for each in value) + "\n  ]"
    return line(value)
