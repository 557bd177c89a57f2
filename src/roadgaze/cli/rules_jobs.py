"""The work behind the `rules` commands."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from roadgaze.cli.batch import Tick
from roadgaze.cli.progress import say, say_notes
from roadgaze.core.drive import Drive
from roadgaze.core.errors import InputError
from roadgaze.formats.names import safe_name
from roadgaze.formats.open import open_spec
from roadgaze.formats.spec import DriveSpec
from roadgaze.formats.table import write_csv
from roadgaze.models.contract import Model
from roadgaze.models.pilot_file import rules_text
from roadgaze.models.pilot_fit import FitOptions, fit_rules
from roadgaze.render.rules import write_rules_page
from roadgaze.scoring.paths import PathProtocol, path_models, pooled, tally_paths
from roadgaze.scoring.paths_ablation import ablate

POOLED = "rules"


def rules_stem(info: Mapping[str, str], name: str) -> str:
    """The name of the rules file of a drive's own driver."""
    driver = info.get("driver") or info.get("participant")
    if not driver:
        raise InputError(
            f"The drive {name} names no driver. Add a participant column to its study table, or "
            "participant under [info] in its drive.toml."
        )
    return f"{POOLED}-{safe_name(driver)}"


def groups_of(specs: Sequence[DriveSpec], *, per_driver: bool) -> dict[str, list[DriveSpec]]:
    """The drives for each rules file."""
    groups: dict[str, list[DriveSpec]] = {}
    for spec in specs:
        if spec.fault:
            raise InputError(spec.fault)
        groups.setdefault(rules_stem(spec.info, spec.name) if per_driver else POOLED, []).append(
            spec
        )
    return groups


def write_fits(
    groups: Mapping[str, Sequence[DriveSpec]], options: FitOptions, folder: Path
) -> None:
    for stem, specs in groups.items():
        say(f"Fitting {stem}.json to {len(specs)} drive{'s' * (len(specs) > 1)}.")
        drives = list(map(open_spec, specs))
        rules = fit_rules(drives, options)
        _say_notes(drives)
        (folder / f"{stem}.json").write_text(rules_text(rules), encoding="utf-8")
        write_rules_page(rules, folder, stem)


def write_ablation(
    specs: Sequence[DriveSpec], options: FitOptions, protocol: PathProtocol, folder: Path
) -> None:
    drives = list(map(open_spec, specs))
    scores = ablate(drives, options, protocol, starting=lambda name: say(f"Fitting: {name}."))
    _say_notes(drives)
    write_csv(scores, folder / "ablation.csv")


def models_for(names: Sequence[str], spec: DriveSpec | Drive, horizon_s: float) -> dict[str, Model]:
    """The named models. A folder that `rules fit` wrote stands for its pooled rules, or else for
    those of this drive's own driver."""
    models = {}
    for name in names:
        path = Path(name)
        if (path / f"{POOLED}.json").is_file():
            path /= f"{POOLED}.json"
        elif any(path.glob(f"{POOLED}-*.json")):
            path /= f"{rules_stem(spec.info, spec.name)}.json"
        stamp = path.stat().st_mtime_ns if path.exists() else None
        models[name] = _loaded(name if path == Path(name) else str(path), horizon_s, stamp)
    return models


def score(
    names: Sequence[str], protocol: PathProtocol, drive: Drive, folder: Path, tick: Tick
) -> Mapping[str, Any]:
    tally = tally_paths(drive, models_for(names, drive, protocol.horizon_s), protocol)
    write_csv(pooled([tally]).drop("low", "high"), folder / "paths.csv")
    tick(len(drive.frame_times_s))
    return {"tally": tally}


def cautions(specs: Sequence[DriveSpec], names: Sequence[str], horizon_s: float) -> Iterator[str]:
    """A warning for each model that is scored on drives that it was fitted on."""
    for name in names:
        seen = [
            spec.name
            for spec in specs
            if spec.info.get("run", spec.name)
            in models_for([name], spec, horizon_s)[name].trained_on.get(
                spec.info.get("dataset", ""), ()
            )
        ]
        if seen:
            yield (
                f"Warning: {name} was fitted on {len(seen)} of these {len(specs)} drives, such as "
                f"{seen[0]}, so its scores are not held out."
            )


@cache
def _loaded(name: str, horizon_s: float, stamp: int | None) -> Model:
    """`stamp` is the file's time, so that an edited file is read again."""
    return path_models([name], horizon_s)[name]


def _say_notes(drives: Sequence[Drive]) -> None:
    say_notes({drive.name: drive.notes.lines() for drive in drives}, named=len(drives) > 1)
