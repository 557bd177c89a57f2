import numpy as np
import pytest

from roadgaze.core.errors import InputError
from roadgaze.truth.sync import align
from roadgaze.truth.views import View, nearest_frame
from tests.clips import Clip, street, texture, worn


def aligned(glasses, scene):
    return align(View.of_glasses(glasses), View.of_scene(scene), names=("g.mp4", "s.mp4"))


@pytest.mark.parametrize("offset_s", [-1.5, 0.83])
def test_an_offset_is_recovered_within_half_a_frame(offset_s):
    alignment = aligned(worn(street(), offset_s=offset_s), street())
    assert alignment.offset_s == pytest.approx(offset_s, abs=0.02)
    assert (alignment.drift, alignment.source) == (0, "measured")
    assert alignment.confidence > 0.7


def test_glasses_that_started_much_later_are_found():
    scene = Clip([np.zeros_like(street().pictures[0])] * 200 + street().pictures)
    alignment = aligned(worn(street(), offset_s=0.5, duration_s=1.5), scene)
    assert alignment.offset_s == pytest.approx(8.5, abs=0.02)


def test_a_drift_is_recovered():
    alignment = aligned(worn(street(7), offset_s=0.3, drift=0.02, duration_s=6.3), street(7))
    ends_s = np.array([0, 6.3])
    assert alignment.scene_s(ends_s) == pytest.approx(0.3 + 1.02 * ends_s, abs=0.03)
    assert alignment.glasses_s(alignment.scene_s(ends_s)) == pytest.approx(ends_s)


@pytest.mark.parametrize(
    "scene",
    [
        pytest.param(lambda: Clip(texture((640, 360), n) for n in range(30)), id="unrelated"),
        pytest.param(lambda: Clip(street().pictures[40::-1]), id="the same street backwards"),
        pytest.param(lambda: Clip(street().pictures[:1] * 30), id="standing still"),
    ],
)
def test_without_evidence_the_alignment_is_refused(scene):
    with pytest.raises(InputError, match=r"g\.mp4 and s\.mp4 cannot be aligned.*--glasses-offset"):
        aligned(worn(street(), duration_s=1.2), scene())


def test_the_nearest_frame_is_none_in_a_gap_or_beyond_the_ends():
    frame_times_s = np.array([0, 0.1, 0.2, 2, 2.1])
    times_s = np.array([-0.2, -0.04, 0.04, 0.06, 1, 1.97, 2.19, 2.3])
    assert nearest_frame(times_s, frame_times_s).tolist() == [-1, 0, 0, 1, -1, 3, 4, -1]
