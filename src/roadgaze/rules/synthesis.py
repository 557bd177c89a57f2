"""`synthesize`: from demonstrations to a policy."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Literal

from roadgaze.core.errors import InputError
from roadgaze.rules.drafts import Problem
from roadgaze.rules.episodes import Episode, lay_out
from roadgaze.rules.inference import infer
from roadgaze.rules.particles import infer_by_particles
from roadgaze.rules.penalties import DescriptionLength, PaperPenalty
from roadgaze.rules.policy import Policy
from roadgaze.rules.search import Search

PenaltyName = Literal["description", "paper"]


def synthesize(
    episodes: Sequence[Episode],
    labels: Sequence[str],
    units: Mapping[str, str] | None = None,
    seed: int = 0,
    *,
    rest: str | None = None,
    max_tests: int = 3,
    penalty: PenaltyName = "description",
    particles: int | None = None,
) -> Policy:
    """Find the rules that best explain `episodes`. The same seed gives the same rules.

    Features with `units` are combined into expressions; the others are only tested alone. `rest`
    is the label taken when no rule fires, by default the previous one. `max_tests` limits each
    guard, and 0 gives a Markov chain. `particles` swaps the exact E-step for the paper's filter.
    """
    episodes = list(episodes)
    problem = pose(episodes, labels, rest=rest, penalty=penalty, particles=particles, seed=seed)
    every_unit = {name: (units or {}).get(name) or "" for name in episodes[0].features}
    return problem.policy(Search(problem, every_unit, max_tests, seed).run().guards)


def pose(
    episodes: Sequence[Episode],
    labels: Sequence[str],
    *,
    rest: str | None,
    penalty: PenaltyName = "description",
    particles: int | None = None,
    seed: int = 0,
) -> Problem:
    """Check the arguments of a fit and lay out its episodes."""
    if not labels or len(set(labels)) < len(labels) or rest not in (None, *labels):
        raise InputError("labels must be distinct names, and rest one of them or None.")
    if penalty not in ("description", "paper"):
        raise InputError(f"The penalty is 'description' or 'paper', not {penalty!r}.")
    if particles is not None and particles < 1:
        raise InputError(f"The number of particles must be at least 1, not {particles}.")
    return Problem(
        lay_out(episodes, len(labels)),
        tuple(labels),
        rest,
        PaperPenalty() if penalty == "paper" else DescriptionLength(len(episodes[0].features)),
        partial(infer_by_particles, particles=particles, seed=seed) if particles else infer,
    )
