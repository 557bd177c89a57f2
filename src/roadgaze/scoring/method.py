"""What every result states about how it was measured, and what a reader must be warned of."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from roadgaze.scoring.frames import BASELINE, sees_the_window
from roadgaze.scoring.lineup import Entry, entry_of, plural
from roadgaze.scoring.protocol import METRICS, Protocol
from roadgaze.scoring.tally import Tally
from roadgaze.scoring.targets import GAZE, recipe_for
from roadgaze.truth.recipes import Recipe

_EXCLUSIONS = {
    "blank_target": "with a blank target",
    "u_turn": "in U-turns or reversing",
    "no_prediction": "that a model has no answer for",
    "excluded_drive": "in drives that the dataset's annotations rule out",
}


@dataclass(frozen=True)
class Method:
    """`tracing` and `streams` count drives, and `excluded` counts frames."""

    dataset: str
    drives: Sequence[str]
    frames: int
    excluded: Mapping[str, int]
    target: str
    recipe: Recipe
    tracing: Mapping[str, int]
    resolution: Sequence[str]
    average: str
    metrics: Mapping[str, str]
    models: Sequence[Entry]
    streams: Mapping[str, int]
    derived_labels: Sequence[str]
    assumed: Mapping[str, Any]

    @property
    def scored_frames(self) -> int:
        return self.frames - sum(self.excluded.values())

    def facts(self) -> dict[str, str]:
        """The method in a few lines, by topic."""
        left_out = ", ".join(f"{n:,} {_EXCLUSIONS[why]}" for why, n in self.excluded.items())
        facts = {
            "Target": f"gaze, drawn by the recipe {self.recipe.describe()}"
            if self.target == GAZE
            else f"the shipped maps called {self.target}, so metrics that need points are left "
            f"out; densities are blurred by the kernel of the recipe {self.recipe.name}",
            "Flow tracing": ", ".join(
                how if count == len(self.drives) else f"{how} on {plural(count, 'drive')}"
                for how, count in self.tracing.items()
            ),
            "Resolution": f"maps are compared at {' and '.join(self.resolution)}",
            "Frames": f"{self.scored_frames:,} of {self.frames:,} in "
            f"{plural(len(self.drives), 'drive')}, the same for every model"
            + (f"; left out: {left_out}" if left_out else ""),
            "Average": "frames are pooled" if self.average == "frames" else "of the drives' means",
            "Intervals": "95%, from resampling drives, or a scenario's events if under ten "
            "drives have it"
            if len(self.drives) > 1
            else "95%, from resampling a scenario's events, or up to ten stretches of the drive, "
            "each of 10 s or more",
        }
        if at_points := [name for name in self.metrics if METRICS[name].needs == "points"]:
            facts["Frames"] += (
                f". Those without a fixation of their own have no {', '.join(at_points)}"
            )
        if self.derived_labels:
            names = ", ".join(name.replace("_", " ") for name in self.derived_labels)
            facts["Slices"] = f"derived by roadgaze, not supplied: {names}"
        if self.assumed:
            facts["Assumed"] = ", ".join(f"{name} {value}" for name, value in self.assumed.items())
        return facts

    def about(self, model: Entry) -> str:
        """What a model saw here, and how it was treated."""
        had = {name: self.streams.get(name, 0) for name in model.inputs}
        seen = [
            name.replace("_", " ")
            + (f" up to {model.horizon_s:g} s ago" if name == "gaze" and model.horizon_s else "")
            + (f" (in {plural(count, 'drive')})" if count < len(self.drives) else "")
            for name, count in had.items()
            if count
        ]
        lacked = [name for name, count in had.items() if not count and name != "mean_frame"]
        parts = [
            "inputs not stated" if "unstated" in had else f"sees {', '.join(seen) or 'nothing'}",
            f"the drives have no {' or '.join(lacked)}" if lacked and "unstated" not in had else "",
            "already blurred" if model.blurred else "",
            model.remark,
        ]
        return "; ".join(part for part in parts if part)

    def warnings(self) -> list[str]:
        """What would mislead a reader who saw only the scores."""
        lines = []
        for model in self.models:
            if model.trained_on:
                lines.append(
                    f"{model.name} was trained or chosen on {len(model.trained_on)} of the scored "
                    f"drives ({_some(model.trained_on)}), so its scores here flatter it."
                )
            if model.name == BASELINE and model.remark.startswith("foreign"):
                lines.append(
                    f"prior is {model.remark}, so it may be easier to beat than one of this data. "
                    "Name training drives with --train."
                )
        leaking = [model.name for model in self.models if sees_the_window(model, self.recipe)]
        if leaking and any(METRICS[name].needs == "maps" for name in self.metrics):
            lines.append(
                f"Map metrics are left out for {' and '.join(leaking)}: the maps are drawn from "
                f"gaze of the last {self.recipe.past_s:g} s, which their horizon lets them see."
            )
        if len(self.drives) == 1:
            lines.append("Intervals from one drive say nothing of how scores vary between drives.")
        return lines


def method_of(
    tallies: Sequence[Tally], scored: Sequence[Tally], models: Mapping[str, Any], protocol: Protocol
) -> Method:
    """The method behind `tallies`, of which `scored` are those with any frame left."""
    first, runs = scored[0], {tally.drive: tally.run for tally in scored}
    return Method(
        dataset=first.dataset,
        drives=list(runs),
        frames=sum(tally.frames for tally in tallies),
        excluded=dict(sum((Counter(tally.excluded) for tally in tallies), Counter[str]())),
        target=first.target,
        recipe=recipe_for(first.target, protocol),
        tracing=dict(Counter(tally.tracing for tally in scored)),
        resolution=sorted({"×".join(map(str, tally.grid_wh)) for tally in scored}),
        average=protocol.average,
        metrics={name: METRICS[name].meaning for name in first.metrics},
        models=[entry_of(name, model, runs, first.dataset) for name, model in models.items()],
        streams=dict(Counter(name for tally in scored for name in tally.streams)),
        derived_labels=sorted({name for tally in scored for name in tally.derived}),
        assumed={name: value for tally in scored for name, value in tally.assumed.items()},
    )


def _some(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= 4 else f"{names[0]}, {names[1]} … {names[-1]}"
