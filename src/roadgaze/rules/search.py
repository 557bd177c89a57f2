"""The EM loop over a policy's structure: propose by the M-step, accept by marginal likelihood."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import permutations, product

import numpy as np

from roadgaze.rules.chains import Chain
from roadgaze.rules.drafts import Draft, Guards, Problem
from roadgaze.rules.expressions import Values
from roadgaze.rules.inference import infer, occupancy
from roadgaze.rules.library import Library
from roadgaze.rules.proposals import Proposals, Ranking

_ROUNDS, _LARGE_ROUNDS = 6, 3
_PROBE_ROWS = 256
_FINALISTS, _FINALIST_NATS = 5, 8.0
_LEAST_HITS, _FEW_HITS = 0.3, 4.0


class Search:
    """Improves one label's guards at a time, starting from a Markov chain."""

    def __init__(
        self, problem: Problem, units: Mapping[str, str], max_tests: int, seed: int
    ) -> None:
        trellis = problem.trellis
        self._max_tests, self._random = max_tests, np.random.default_rng(seed)
        self._small = problem.small
        self._problem, self._chain = problem, problem.markov_chain()
        self.plain = self._pruned(self._chain)
        self._library = Library(units, self._probe(units))
        if self._small and problem.rest is None and trellis.complete:
            course = occupancy(trellis, infer(trellis, self._chain.choices).counts)
            self._problem = replace(problem, course=course)

    def run(self) -> Draft:
        """The best policy found, or the Markov chain if no test earns its place."""
        problem = self._problem
        if not self._max_tests or not self._library.expressions:
            return self.plain
        best = problem.draft({}, self.plain)
        idle = dict.fromkeys(self._busiest_first(best), 0)
        for turn in range(_ROUNDS if self._small else _LARGE_ROUNDS):
            if not (sources := [source for source, turns in idle.items() if turns < 2]):
                break
            for source in sources:
                before, best = best, self._improved(best, source, turn)
                idle[source] = idle[source] + 1 if best.score < before.score + 1 else 0
            best = self._pruned(_better(best, problem.tuned(best, steps=10)))
            if self._small:
                best = self._with_copies(self._reordered(best))
            if not best.expressions():
                break
        best = _better(best, problem.tuned(best, steps=30))
        return best if best.evidence > self.plain.evidence + problem.penalty.entry else self.plain

    def _probe(self, units: Mapping[str, str]) -> Values:
        """Rows drawn as often as the process visits them."""
        trellis, weight = self._problem.trellis, self._chain.posterior.counts.sum(axis=1)
        rows = self._random.choice(len(weight), _PROBE_ROWS, p=weight / weight.sum())
        features = {
            name: np.concatenate([values.features[name] for values in trellis.values])[rows]
            for name in units
        }
        return Values(features, _PROBE_ROWS)

    def _busiest_first(self, draft: Draft) -> list[int]:
        moves = [
            draft.posterior.counts[group][:, list(self._chain.guards[source])].sum()
            for source, group in enumerate(self._problem.trellis.groups)
        ]
        return [int(at) for at in np.argsort(moves)[::-1] if moves[at] > _LEAST_HITS]

    def _improved(self, best: Draft, source: int, turn: int) -> Draft:
        problem, plain = self._problem, self._chain.guards[source]
        # A sharp guard bends the posterior towards itself, so every other turn starts without it.
        afresh = turn % 2 == 0 and self._small
        rows = problem.rows(problem.draft({source: plain}, best) if afresh else best, source)
        hits = rows.counts.sum(axis=0)
        order = [to for to in {**best.guards[source], **plain} if hits[to] > _LEAST_HITS]
        if not order:
            return best
        proposals = Proposals(
            rows,
            best,
            source,
            library=self._library,
            penalty=problem.penalty,
            max_tests=self._max_tests,
            random=self._random,
        )
        for tried in self._orders(order, turn):
            rankings = proposals.rankings(tried)
            rival = self._with(best, source, {to: r[0][1] for to, r in rankings.items()}, tried)
            for target, ranking in rankings.items() if self._small else ():
                rival = self._best_of(rival, source, target, _runners_up(ranking))
                best = self._best_of(best, source, target, [rival.guards[source][target]])
            best = _better(best, rival)
        return best

    def _orders(self, order: list[int], turn: int) -> list[Sequence[int]]:
        """The present order of the guards and, on small data, another."""
        if not self._small or not 1 < len(order) <= 4:
            return [order]
        others = list(permutations(order))[1:]
        return [order, others[self._random.integers(len(others)) if turn else -1]]

    def _best_of(self, draft: Draft, source: int, target: int, chains: Sequence[Chain]) -> Draft:
        for chain in chains:
            guards = {**draft.guards[source], target: chain}
            draft = _better(draft, self._with(draft, source, guards, [target], draft.score))
        return draft

    def _with(
        self,
        draft: Draft,
        source: int,
        guards: Guards,
        tune: Collection[int],
        beat: float = -np.inf,
    ) -> Draft:
        """`draft` with other guards after `source`, of which those in `tune` are refitted."""
        changed = self._problem.draft({source: guards}, draft)
        pairs = [(source, to) for to in tune if to in guards and not guards[to].copied]
        steps = 0 if not pairs else 10 if self._small else 1
        return _better(changed, self._problem.tuned(changed, pairs, steps=steps, to_beat=beat))

    def _pruned(self, best: Draft) -> Draft:
        """Drop each term or guard without which the penalised likelihood is higher."""
        for source, group in enumerate(self._problem.trellis.groups):
            for target, chain in list(best.guards[source].items()):
                if self._small and chain.expressions:
                    shorter = [chain.without(at) for at in range(len(chain.terms))]
                    best = self._best_of(best, source, target, shorter)
                if best.posterior.counts[group, target].sum() < _FEW_HITS:
                    guards = {to: c for to, c in best.guards[source].items() if to != target}
                    best = _better(best, self._with(best, source, guards, ()))
        return best

    def _reordered(self, best: Draft) -> Draft:
        """Try guards in each order, also less one term: a late one need not rule out the early."""
        for source in best.guards:
            guards = best.guards[source]
            if 1 < len(guards) <= 3 and any(chain.expressions for chain in guards.values()):
                shorter = [
                    {**guards, target: chain.without(at)}
                    for target, chain in guards.items()
                    for at in range(len(chain.terms) if chain.ands else 0)
                ]
                for order, variant in product(list(permutations(guards))[1:], [guards, *shorter]):
                    tried = {target: variant[target] for target in order}
                    best = _better(best, self._with(best, source, tried, order, best.score))
        return best

    def _with_copies(self, best: Draft) -> Draft:
        """Try each guard also after the other labels: a rare transition cannot teach its own."""
        for source, group in enumerate(self._problem.trellis.groups):
            if best.posterior.counts[group].sum() > 1:
                for target in self._chain.guards[source]:
                    for guards in list(_copies(best, source, target)):
                        best = _better(best, self._with(best, source, guards, [target], best.score))
        return best


def _copies(draft: Draft, source: int, target: int) -> Iterator[Guards]:
    """The guards after `source`, with another label's guard for `target` in each place."""
    rest = [(to, chain) for to, chain in draft.guards[source].items() if to != target]
    for donor, guards in draft.guards.items():
        if donor != source and target in guards and guards[target].expressions:
            for at in range(len(rest) + 1):
                for copied in (True, False):
                    copy = replace(guards[target], copied=copied)
                    yield dict([*rest[:at], (target, copy), *rest[at:]])


def _runners_up(ranking: Ranking) -> list[Chain]:
    near = ranking[0][0] + _FINALIST_NATS
    return [chain for score, chain in ranking[1 : 1 + _FINALISTS] if score < near]


def _better(first: Draft, second: Draft) -> Draft:
    return second if second.score > first.score else first
