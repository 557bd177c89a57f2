import numpy as np
import pytest

from roadgaze import InputError
from roadgaze.rules import And, Chance, Logistic, Not, Or, Policy, Rule, parse_expression
from roadgaze.rules.expressions import Values

FAST = Logistic(parse_expression("v", {"v": "m/s"}), 10.0, np.log(3))


@pytest.mark.parametrize(
    ("guard", "expected"),
    [
        pytest.param(FAST, [0.5, 0.75, 0, 1], id="a test fails on a missing value"),
        pytest.param(Not(FAST), [0.5, 0.25, 1, 0], id="not"),
        pytest.param(And((FAST, Chance(0.2))), [0.1, 0.15, 0, 0.2], id="and"),
        pytest.param(Or((FAST, Chance(0.2))), [0.6, 0.8, 0.2, 1], id="or"),
    ],
)
def test_guards_combine_as_independent_coins(guard, expected):
    values = Values({"v": np.array([10, 11, np.nan, np.inf])}, 4)
    assert guard.probability(values) == pytest.approx(expected)


def test_the_first_rule_to_fire_wins_and_otherwise_the_label_stays():
    policy = Policy(("a", "b", "c"), (Rule("a", "c", FAST), Rule("a", "b", Chance(0.4))))
    (matrix,) = policy.transitions({"v": [11]})
    assert matrix == pytest.approx(np.array([[0.15, 0.1, 0.75], [0, 1, 0], [0, 0, 1]]), abs=1e-5)
    assert matrix.sum(axis=1) == pytest.approx(1, abs=1e-12)
    assert matrix.min() > 0


def test_a_barred_label_passes_its_turn_on_and_rest_takes_what_is_left():
    found = (Rule("b", "c", Chance(1.0)), Rule("b", "b", Chance(0.4)))
    allowed = np.array([[True, True, False]])
    choices = Policy(("a", "b", "c"), found, rest="a").choices("b", Values({}, 1), allowed)
    assert choices[0] == pytest.approx([0.6, 0.4, 0], abs=1e-5)


def test_it_prints_its_rules_with_units():
    policy = Policy(("a", "b"), (Rule("a", "b", And((Chance(0.2), Or((FAST, Not(FAST)))))),))
    test = "v > 10 m/s [slope 1.1]"
    assert str(policy).splitlines()[0] == f"a -> b: chance 0.2 AND ({test} OR NOT ({test}))"
    assert (policy.size, policy.variables) == (5, ["v"])


def test_a_feature_that_the_rules_need_must_be_given():
    with pytest.raises(InputError, match="need the feature v"):
        Policy(("a", "b"), (Rule("a", "b", FAST),)).transitions({"w": [1.0]})
