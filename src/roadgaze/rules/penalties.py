"""What a policy's complexity costs, in nats of log-likelihood."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from roadgaze.core.arrays import Floats
from roadgaze.rules.chains import Chain, Term
from roadgaze.rules.expressions import Expression
from roadgaze.rules.guards import Chance, Logistic, size_of
from roadgaze.rules.units import SQUARED_SPEED, parse_unit

_CHANCE = 1.5
_TEST = 1.7
_SHARPNESS = 0.35
_REPEAT = 0.7
_NEW = 1.0
_AKIN = 2.5
_JOIN = 1.5
_OPERATOR = 0.7
_ODD = 2.5
_SECONDS, _METRES = parse_unit("s"), parse_unit("m")


class Penalty(ABC):
    """Prices guards. `others` are the policy's other guards."""

    entry = 0.0
    """What a policy pays once for having any test at all."""

    def penalised(self, chain: Chain, others: Sequence[Chain]) -> float:
        """A fitted guard's loss with all that counts against it."""
        return chain.loss + chain.doubt + self.of_guard(chain, others)

    @abstractmethod
    def of_guard(self, chain: Chain, others: Sequence[Chain]) -> float: ...

    @abstractmethod
    def of_policy(self, chains: Sequence[Chain]) -> float: ...

    @abstractmethod
    def of_expressions(self, expressions: Sequence[Expression], others: Sequence[Chain]) -> Floats:
        """Roughly what a test on each would add, to rank them before any is fitted."""


class PaperPenalty(Penalty):
    """PILOT's loss, L + size · (0.02 L + 0.0005), where L is a guard's mean cross-entropy."""

    def of_guard(self, chain: Chain, others: Sequence[Chain]) -> float:
        return size_of(chain.guard()) * (0.02 * chain.loss + 0.0005 * chain.weight)

    def of_policy(self, chains: Sequence[Chain]) -> float:
        return sum(self.of_guard(chain, ()) for chain in chains)

    def of_expressions(self, expressions: Sequence[Expression], others: Sequence[Chain]) -> Floats:
        return np.array([len(expression.variables) for expression in expressions], float)


class DescriptionLength(Penalty):
    """About the nats that it takes to write a policy down.

    An expression is paid for once, however many guards use it, and costs less if it differs from
    another in one variable. A test costs less the nearer its numbers are to those of a like test.
    That lets a rare transition borrow what a common one has shown. A sharp test costs more than a
    soft one, since its threshold must be given more exactly.
    """

    entry = 4.0

    def __init__(self, feature_count: int) -> None:
        self._per_feature = math.log(max(feature_count, 2))
        self._vocabulary = lru_cache(maxsize=4096)(self._spelling_all)

    def of_guard(self, chain: Chain, others: Sequence[Chain]) -> float:
        earlier = [term.coin for other in others for term in other.terms]
        known = frozenset(expression for other in others for expression in other.expressions)
        added = self._vocabulary(known.union(chain.expressions)) - self._vocabulary(known)
        return added + _joins(chain) + sum(_numbers(term, earlier) for term in chain.terms)

    def of_policy(self, chains: Sequence[Chain]) -> float:
        terms = sorted((t for chain in chains for t in chain.terms), key=lambda t: abs(t.slope))
        coins = [term.coin for term in terms]
        used = frozenset(expression for chain in chains for expression in chain.expressions)
        numbers = sum(_numbers(term, coins[:at]) for at, term in enumerate(terms))
        return self._vocabulary(used) + sum(map(_joins, chains)) + numbers

    def of_expressions(self, expressions: Sequence[Expression], others: Sequence[Chain]) -> Floats:
        known = [expression for chain in others for expression in chain.expressions]
        texts, kin = {expression.text for expression in known}, _kin_of_all(known)
        return np.array([0.0 if e.text in texts else self._spelling(e, kin) for e in expressions])

    def _spelling_all(self, expressions: frozenset[Expression]) -> float:
        ordered = sorted(expressions, key=str)
        return sum(self._spelling(e, _kin_of_all(ordered[:at])) for at, e in enumerate(ordered))

    def _spelling(self, expression: Expression, kin: set[object]) -> float:
        names, oddities, keys = _traits(expression)
        cost = _NEW + self._per_feature + (names - 1) * (self._per_feature / 2 + _OPERATOR)
        return cost + oddities if kin.isdisjoint(keys) else min(cost, _AKIN) + oddities / 2


def _joins(chain: Chain) -> float:
    return 0.0 if chain.copied else _JOIN * len(chain.ands)


def _numbers(term: Term, earlier: Iterable[Chance | Logistic]) -> float:
    """A term's threshold and slope, given outright or as a change to an `earlier` like test's."""
    test = term.coin
    if isinstance(test, Chance):
        return _CHANCE
    cost, kin = _TEST + _SHARPNESS * math.log1p(term.slope**2 + term.bias**2), _kin(test.expression)
    for other in earlier:
        if isinstance(other, Logistic) and not kin.isdisjoint(_kin(other.expression)):
            slopes = abs(test.slope), abs(other.slope)
            shift = abs(abs(test.threshold) - abs(other.threshold)) * min(slopes)
            cost = min(cost, _REPEAT + math.log1p(shift) + math.log(max(slopes) / min(slopes)))
    return cost


def _kin_of_all(expressions: Iterable[Expression]) -> set[object]:
    return {key for expression in expressions for key in _kin(expression)}


def _kin(expression: Expression) -> frozenset[object]:
    return _traits(expression)[2]


@lru_cache(maxsize=1 << 15)
def _traits(expression: Expression) -> tuple[int, float, frozenset[object]]:
    """Its number of features, the price of its odd parts, and keys that it shares with its kin."""
    names = sorted(expression.variables)
    shape = _shape(expression) if expression.operator else expression.text
    keys = frozenset((shape, *names[:at], *names[at + 1 :]) for at in range(len(names)))
    return len(set(names)), _oddities(expression) + 0.5 * (len(names) - len(set(names))), keys


def _oddities(expression: Expression) -> float:
    """Gaps, times to cover them and braking distances are what rules of motion are made of.

    Other arithmetic is allowed, but offers so many ways to fit noise that it must gain more.
    """
    if not expression.operator:
        return 0.0
    left, right = expression.operands
    if expression.operator == "/":
        usual = expression.unit == _SECONDS or (left.operator == "*" and expression.unit == _METRES)
    elif expression.operator == "*":
        usual = left == right or (left.text == "2" and not right.operator)
    elif left.operator or right.operator:
        usual = expression.unit != SQUARED_SPEED
    else:
        usual = expression.operator == "-"
    return (0.0 if usual else _ODD) + _oddities(left) + _oddities(right)


def _shape(expression: Expression) -> str:
    if not expression.operator:
        return str(expression.unit) if expression.variables else expression.text
    return "({}{}{})".format(expression.operator, *map(_shape, expression.operands))
