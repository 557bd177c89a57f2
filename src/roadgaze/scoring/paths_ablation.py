"""The PILOT paper's Tables 4 and 5: what each feature, and merging objects, is worth."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import polars as pl

from roadgaze.core.drive import Drive
from roadgaze.models.pilot import RulesModel
from roadgaze.models.pilot_fit import FitOptions, fit_rules, held_out_of
from roadgaze.models.pilot_rules import GazeRules
from roadgaze.scoring.paths import PathProtocol, Tally, pooled, tally_paths

WHOLE, UNMERGED = "all features", "objects unmerged"
_LAST_FIFTH = 0.8


def ablate(
    drives: Iterable[Drive],
    options: FitOptions | None = None,
    protocol: PathProtocol | None = None,
    *,
    starting: Callable[[str], None] = lambda variant: None,
) -> pl.DataFrame:
    """Fit rules, refit them without each feature that they use and without merging, and score all
    on held-out drives: the rows of `ablation.csv`. `starting` is told each variant's name.

    `change` is the difference from the rules with all features, paired by drive.
    """
    options = options or FitOptions()
    training, held_out, protocol = _split(list(drives), protocol or PathProtocol())
    tallies: dict[str, list[Tally]] = {}

    def run(variant: str, own: FitOptions) -> GazeRules:
        starting(variant)
        rules = fit_rules(training, own, sizes=False)
        models = {variant: RulesModel(replace(rules, markov_chain=None))}
        scored = [tally_paths(drive, models, protocol) for drive in held_out]
        kept = [[row for row in tally if row[0] == variant] for tally in scored]
        tallies[variant] = scored if variant == WHOLE else kept
        return rules

    whole = run(WHOLE, options)
    for name in whole.policy.variables:
        run(f"without {name}", replace(options, without=(*options.without, name)))
    if whole.kind == "objects" and options.merge:
        run(UNMERGED, replace(options, merge=False))
    changes = pooled(
        [_less(*pair) for own in tallies.values() for pair in zip(own, tallies[WHOLE], strict=True)]
    )
    renames = {"value": "change", "low": "change_low", "high": "change_high"}
    scores = pooled([tally for own in tallies.values() for tally in own])
    keys = ["model", "mode", "metric"]
    return scores.join(
        changes.drop("frames").rename(renames), keys, how="left", maintain_order="left"
    )


def _split(
    drives: Sequence[Drive], protocol: PathProtocol
) -> tuple[list[Drive], list[Drive], PathProtocol]:
    """A dataset's own test split, else every fifth drive, else the last fifth of the only one."""
    if len(drives) == 1:
        time_s = drives[0].frame_times_s
        cut_s = float(time_s[0] + _LAST_FIFTH * (time_s[-1] - time_s[0]))
        return [drives[0].until(cut_s)], [*drives], replace(protocol, from_s=cut_s + 1e-6)
    tested = [at for at, drive in enumerate(drives) if drive.info.get("split") == "test"]
    if len(tested) in (0, len(drives)):
        tested = held_out_of(len(drives))
    training = [drive for at, drive in enumerate(drives) if at not in tested]
    return training, [drives[at] for at in tested], protocol


def _less(tally: Tally, whole: Tally) -> Tally:
    means = {
        (mode, metric): total / count for name, mode, metric, total, count in whole if name == WHOLE
    }
    return [
        (name, mode, metric, total - means[mode, metric] * count, count)
        for name, mode, metric, total, count in tally
        if (mode, metric) in means
    ]
