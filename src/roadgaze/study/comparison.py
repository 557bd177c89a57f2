"""A study's measures: pooled per driver, and compared between groups with intervals."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from roadgaze.scoring.intervals import Estimate, resampled_mean
from roadgaze.study.catalogue import AREA, MEASURES
from roadgaze.study.distraction import EXCEEDS, MEETS, NHTSA_CRITERIA, NO_VERDICT, UNDECIDED
from roadgaze.study.presets import Nhtsa2013

COMPARED = (
    *("off_road_percent", "off_road_total", "off_road_rate", "off_road_mean", "off_road_longest"),
    *("gap_percent", "gap_rate", "missed_object_count", "attend_percent", "road_centre_percent"),
    *("stationary_entropy_grid", "transition_entropy_grid", "valid_percent"),
    *(name for name in MEASURES if name.startswith("takeover")),
)
TOTALS = tuple(name for name in COMPARED if MEASURES[name].pool == "sum")
_ZERO_WHEN_ABSENT = (
    *("glance_count", "glance_total", "glance_rate"),
    *("time_percent", "location_probability", "link_value"),
)
_SHARES_OF_TIME = ("off_road_percent", "attend_percent")
_PLACE = ("drive", "scope", "name")
_COMPARISON: dict[str, Any] = {
    **dict.fromkeys(("by", "level", "minus_level", "measure"), pl.String),
    **dict.fromkeys(("value", "low", "high"), pl.Float64),
    "n": pl.Int64,
    "paired": pl.Boolean,
    "values": pl.List(pl.Float64),
}


def pooled(measures: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Drives' measures joined within `keys`, each as its entry in `MEASURES` says."""
    how = pl.col("measure").replace_strict({n: m.pool or "" for n, m in MEASURES.items()})
    duration_s = pl.col("value").filter(pl.col("measure") == "duration").first().over(_PLACE)
    rows = _with_absent_areas(measures.filter(pl.col("scope") != "trial", how != ""))
    rows = rows.with_columns(how=how, duration_s=duration_s)

    def joined(column: str, weight: str, weighs: pl.Expr) -> pl.Expr:
        values, rule = pl.col(column), pl.col("how").first()
        mean = (values * pl.col(weight)).sum() / pl.col(weight).filter(values.is_not_null()).sum()
        return (
            pl.when(values.count() == 0)
            .then(None)
            .when(rule == "sum")
            .then(values.sum())
            .when(rule == "max")
            .then(values.max())
            .when(weighs)
            .then(mean.fill_nan(None))
            .alias(column)
        )

    # Of the means, only shares of time have bounds that pool exactly.
    exact = pl.col("measure").first().is_in(_SHARES_OF_TIME)
    return rows.group_by(*keys, *AREA, "measure", maintain_order=True).agg(
        joined("value", "basis", pl.lit(True)),
        joined("low", "duration_s", exact),
        joined("high", "duration_s", exact),
        pl.col("unit").first(),
        drives=pl.col("drive").n_unique(),
    )


def _with_absent_areas(measures: pl.DataFrame) -> pl.DataFrame:
    """Add zeros for an area that only other drives looked at, so that shares still sum to 1."""
    counted = measures.filter(
        pl.col("measure").is_in(_ZERO_WHEN_ABSENT), pl.col("kind").ne_missing("object")
    )
    places = counted.unique([*_PLACE, "measure"], maintain_order=True).drop(AREA)
    every = places.join(
        counted.select("measure", *AREA).unique(maintain_order=True),
        on="measure",
        maintain_order="left_right",
    )
    absent = every.join(
        counted, on=[*_PLACE, "measure", *AREA], how="anti", nulls_equal=True, maintain_order="left"
    )
    return pl.concat([measures, absent.with_columns(value=0.0)], how="diagonal")


def compare(measures: pl.DataFrame, *, by: str, level: str, unit: str) -> pl.DataFrame:
    """Each level's mean over units, and its difference from the first level, with 95% intervals.

    `level` and `unit` name columns of `measures`. A unit, usually a participant, counts once in a
    level, with its totals taken per drive. Differences are paired if two units are in both levels.
    """
    wanted = measures.filter(pl.col("measure").is_in([*COMPARED, "duration"]))
    wanted = wanted.with_columns(level=level, member=unit).drop_nulls("level")
    levels = wanted["level"].unique(maintain_order=True).to_list()
    per_drive = pl.when(pl.col("measure").is_in(TOTALS)).then("drives").otherwise(1)
    units = pooled(wanted, ["level", "member"]).with_columns(pl.col("value") / per_drive)
    values: dict[tuple[str, str], dict[str, float]] = {}
    for measure, name, member, value in (
        units.select("measure", "level", "member", "value").drop_nulls().rows()
    ):
        values.setdefault((measure, name), {})[member] = value
    rows = [
        (by, name, minus, measure, found.value, found.low, found.high, found.units, paired, points)
        for measure in COMPARED
        for name, minus, found, paired, points in _estimates(
            {name: values[measure, name] for name in levels if (measure, name) in values}
        )
    ]
    table = pl.DataFrame(rows, _COMPARISON, orient="row")
    # No measure is negative and no share is over 100%, however wide few units make an interval.
    percents = [name for name in COMPARED if MEASURES[name].unit == "%"]
    top = pl.when(pl.col("measure").is_in(percents)).then(100.0).otherwise(math.inf)
    bottom = pl.when(pl.col("minus_level").is_null()).then(0.0).otherwise(-top)
    return table.with_columns(pl.col("low", "high").clip(bottom, top))


def _estimates(
    levels: dict[str, dict[str, float]],
) -> Iterator[tuple[str, str | None, Estimate, bool | None, list[float]]]:
    means = {name: resampled_mean(list(units.values())) for name, units in levels.items()}
    for name, units in levels.items():
        yield name, None, means[name], None, list(units.values())
    first = next(iter(levels), "")
    for name, units in list(levels.items())[1:]:
        pairs = [
            value - levels[first][unit] for unit, value in units.items() if unit in levels[first]
        ]
        if len(pairs) > 1 or len(pairs) == len(units) == len(levels[first]):
            yield name, first, resampled_mean(pairs), True, pairs
        else:
            yield name, first, _unpaired(means[name], means[first]), False, []


def _unpaired(one: Estimate, other: Estimate) -> Estimate:
    """The difference of independent means, from their own intervals (Zou and Donner's MOVER)."""
    assert one.value is not None
    assert other.value is not None
    value, units = one.value - other.value, one.units + other.units
    if one.low is None or one.high is None or other.low is None or other.high is None:
        return Estimate(value, None, None, units)
    low = value - math.hypot(one.value - one.low, other.high - other.value)
    return Estimate(
        value, low, value + math.hypot(one.high - one.value, other.value - other.low), units
    )


def nhtsa_by_task(
    measures: pl.DataFrame, rules: Nhtsa2013, *, task: str, driver: str
) -> pl.DataFrame:
    """For each task and limit, how many drivers kept it in every trial, and the task's verdict."""
    outcome = pl.col("outcome")
    drivers = (
        measures.filter(pl.col("measure").is_in(NHTSA_CRITERIA))
        .group_by(pl.col(task).alias("task"), "measure", driver, maintain_order=True)
        .agg(meets=(outcome == MEETS).all(), exceeds=(outcome == EXCEEDS).any())
    )
    counts = drivers.group_by("task", "measure", maintain_order=True).agg(
        pl.len().cast(pl.Int64).alias("drivers"), pl.col("meets", "exceeds").sum().cast(pl.Int64)
    )
    needed = (pl.col("drivers") * rules.drivers_percent / 100).round(9).ceil()
    return counts.with_columns(
        outcome=pl.when(pl.col("drivers") < rules.drivers)
        .then(pl.lit(NO_VERDICT))
        .when(pl.col("meets") >= needed)
        .then(pl.lit(MEETS))
        .when(pl.col("drivers") - pl.col("exceeds") < needed)
        .then(pl.lit(EXCEEDS))
        .otherwise(pl.lit(UNDECIDED))
    )
