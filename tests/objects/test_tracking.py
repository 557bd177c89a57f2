import numpy as np

from roadgaze.objects.tracking import Tracker


def follow(frames):
    """The ids of 40 px boxes, given by their left edges at 10 frames a second."""
    tracker = Tracker()
    return [
        tracker.identify(
            at / 10,
            np.array([[x, 0, x + 40, 40] for x in lefts], float).reshape(-1, 4),
            ["car"] * len(lefts),
        )
        for at, lefts in enumerate(frames)
    ]


def test_two_cars_keep_their_ids_as_they_cross():
    assert follow([(20 * t, 210 - 20 * t) for t in range(11)]) == [["1", "2"]] * 11


def test_a_moving_car_keeps_its_id_through_missed_frames():
    assert follow([(0,), (25,), (50,), (75,), (), (), (), (175,)])[-1] == ["1"]


def test_a_car_that_is_far_away_or_long_gone_is_a_new_one():
    assert follow([(0,), (500,)])[-1] == ["2"]
    assert follow([(0,), *[()] * 11, (0,)])[-1] == ["2"]
