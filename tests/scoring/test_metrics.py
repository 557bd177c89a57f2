import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from roadgaze.scoring import metrics

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)
maps = arrays(float, (5, 7), elements=st.just(0.0) | st.floats(1e-3, 255)).filter(np.any)
points = arrays(float, 2, elements=st.floats(-0.5, 1.5))
ON_MAPS = [metrics.kld, metrics.kld_dreyeve, metrics.cc, metrics.sim]
ON_MAPS += [metrics.nss_weighted, metrics.nss_masked]
AT_POINTS = [metrics.ll, metrics.nss, metrics.auc]
RAMP = np.array([[1.0, 2.0], [3.0, 4.0]])
CORNER = np.array([0.9, 0.9])


@pytest.mark.parametrize(
    ("metric", "target", "expected"),
    [
        pytest.param(metrics.ll, CORNER, np.log2(0.4 * 4), id="ll"),
        pytest.param(metrics.nss, CORNER, 1.5 / np.sqrt(1.25), id="nss"),
        pytest.param(metrics.nss, np.array([7.0, -2.0]), -0.5 / np.sqrt(1.25), id="beyond-frame"),
        pytest.param(metrics.auc, CORNER, 3.5 / 4, id="auc-counts-ties-half"),
        pytest.param(metrics.kld, np.array([[0, 0], [0, 9.0]]), -np.log(0.4), id="kld"),
        pytest.param(metrics.cc, 5 - RAMP, -1, id="cc"),
        pytest.param(metrics.sim, 5 - RAMP, 0.6, id="sim"),
        pytest.param(
            metrics.nss_weighted, np.array([[0, 0], [1, 3.0]]), 1.25 / np.sqrt(1.25), id="weighted"
        ),
        pytest.param(
            metrics.nss_masked, np.array([[0, 0], [1, 3.0]]), 1 / np.sqrt(1.25), id="masked"
        ),
    ],
)
def test_values_worked_by_hand(metric, target, expected):
    assert metric(prediction=RAMP, target=target) == pytest.approx(expected, abs=1e-12)


def test_information_gain_is_bits_over_the_baseline():
    assert metrics.ig(prediction=RAMP, target=CORNER, baseline=5 - RAMP) == pytest.approx(2)


def test_shuffled_auc_ranks_against_other_fixations():
    others = np.array([[3, 0], [0, 1]])
    assert metrics.sauc(prediction=RAMP, target=CORNER, others=others) == pytest.approx(3.5 / 4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_agrees_with_scipy(dtype):
    prediction, target = (np.random.default_rng(0).random((2, 90, 160)) ** 4).astype(dtype)
    p, g = prediction.ravel().astype(float), target.ravel().astype(float)
    pair = {"prediction": prediction, "target": target}
    assert metrics.kld(**pair) == pytest.approx(stats.entropy(g, p), abs=1e-6)
    assert metrics.cc(**pair) == pytest.approx(stats.pearsonr(p, g)[0], abs=1e-6)
    at = {"prediction": prediction, "target": np.array([0.5, 0.5])}
    assert metrics.nss(**at) == pytest.approx(stats.zscore(p)[45 * 160 + 80], abs=1e-6)
    u = stats.mannwhitneyu([prediction[45, 80]], prediction.ravel(), method="asymptotic").statistic
    assert metrics.auc(**at) == pytest.approx(u / p.size, abs=1e-6)


@pytest.mark.parametrize(
    ("epsilon", "dreyeve", "default"),
    [
        pytest.param(metrics.FLOAT32_EPSILON, 0.087539, 0.499304, id="1.19e-7"),
        pytest.param(2.22e-16, 0.499305, 0.499305, id="2.22e-16"),
        pytest.param(1e-4, -5.205599, 0.498398, id="1e-4"),
    ],
)
def test_random_images_of_the_papers_table_v(epsilon, dreyeve, default):
    """Two draws of this noise differ by about 0.001, so the paper's draw is matched to 0.003."""
    prediction, target = np.random.default_rng(0).random((2, 1500, 1500))
    pair = {"prediction": prediction, "target": target, "epsilon": epsilon}
    assert metrics.kld_dreyeve(**pair) == pytest.approx(dreyeve, abs=0.003)
    assert metrics.kld(**pair) == pytest.approx(default, abs=0.003)


@pytest.mark.parametrize("epsilon", [metrics.FLOAT32_EPSILON, 2.22e-16, 1e-4])
def test_identical_images_of_the_papers_table_v(epsilon):
    """DR(eye)VE's form falls below 0 by the mass that ε adds; the default form never does."""
    image = np.random.default_rng(0).random((1000, 1000))
    assert metrics.kld(prediction=image, target=image, epsilon=epsilon) == 0
    flat = np.ones((1000, 1000))
    expected = np.log(epsilon + 1 / (1 + flat.size * epsilon))
    found = metrics.kld_dreyeve(prediction=flat, target=flat, epsilon=epsilon)
    assert found == pytest.approx(expected, abs=1e-9)


@seeded
@given(maps, maps)
def test_scores_stay_in_range(prediction, target):
    pair = {"prediction": prediction, "target": target}
    assert 0 <= metrics.kld(**pair) < np.inf
    assert abs(metrics.cc(**pair)) <= 1 + 1e-12
    assert 0 <= metrics.sim(**pair) <= 1 + 1e-12


@seeded
@given(maps)
def test_identical_maps_are_perfect(target):
    pair = {"prediction": target.copy(), "target": target}
    assert metrics.kld(**pair) == 0
    assert metrics.sim(**pair) == pytest.approx(1)


@seeded
@given(maps, maps)
def test_cc_and_sim_are_symmetric(first, second):
    for metric in (metrics.cc, metrics.sim):
        forwards = metric(prediction=first, target=second)
        assert forwards == pytest.approx(metric(prediction=second, target=first))


@seeded
@given(maps, maps)
def test_kld_bounds_the_overlap_as_pinsker_showed(prediction, target):
    pair = {"prediction": prediction, "target": target}
    assert metrics.kld(**pair) >= 2 * (1 - metrics.sim(**pair)) ** 2 - 1e-9


@seeded
@given(maps, maps)
def test_weighted_nss_is_cc_in_other_units(prediction, target):
    pair = {"prediction": prediction, "target": target}
    expected = metrics.cc(**pair) * target.std() / target.mean()
    assert metrics.nss_weighted(**pair) == pytest.approx(expected, abs=1e-4)


@seeded
@given(maps, maps, points, st.sampled_from([2.0**-10, 4.0, 2.0**20]))
def test_the_scale_of_a_prediction_is_immaterial(prediction, target, point, scale):
    prediction = prediction + 0.01
    for metric in ON_MAPS + AT_POINTS:
        truth = target if metric in ON_MAPS else point
        scaled = metric(prediction=prediction * scale, target=truth)
        assert scaled == pytest.approx(metric(prediction=prediction, target=truth), abs=1e-9)


@pytest.mark.parametrize("metric", ON_MAPS + AT_POINTS, ids=lambda metric: metric.__name__)
def test_a_batch_scores_as_its_frames_do_and_one_map_broadcasts(metric):
    rng = np.random.default_rng(1)
    predictions = rng.random((4, 6, 8))
    targets = rng.random((4, 6, 8)).round(1) if metric in ON_MAPS else rng.random((4, 2))
    singly = [metric(prediction=p, target=t) for p, t in zip(predictions, targets, strict=True)]
    np.testing.assert_allclose(metric(prediction=predictions, target=targets), singly, atol=1e-12)
    shared = [metric(prediction=predictions[0], target=target) for target in targets]
    np.testing.assert_allclose(metric(prediction=predictions[:1], target=targets), shared)


def test_a_constant_prediction_scores_chance():
    constant, target = np.full((36, 64), 1 / 2304, np.float32), np.eye(36, 64, dtype=np.float32)
    assert metrics.cc(prediction=constant, target=target) == 0
    assert metrics.nss(prediction=constant, target=CORNER) == 0
    assert metrics.auc(prediction=constant, target=CORNER) == 0.5
    assert metrics.ll(prediction=constant, target=CORNER) == pytest.approx(0, abs=1e-6)


def test_a_zero_under_the_gaze_costs_much_but_not_infinity():
    prediction = np.array([[1, 0], [0, 0]], np.float32)
    assert 40 < metrics.kld(prediction=prediction, target=prediction[::-1] * 255) < 50
    assert -70 < metrics.ll(prediction=prediction, target=CORNER) < -60


def test_eight_bit_maps_score_as_their_values():
    prediction, target = np.random.default_rng(2).integers(0, 256, (2, 20, 30), np.uint8)
    for metric in ON_MAPS:
        exact = metric(prediction=prediction.astype(float), target=target.astype(float))
        assert metric(prediction=prediction, target=target) == pytest.approx(exact, abs=1e-5)
