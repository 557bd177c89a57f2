from dataclasses import replace

import numpy as np
import pytest
import torch

from roadgaze.core.errors import InputError
from roadgaze.models.scout.architecture import PAPER, RELEASE
from roadgaze.models.scout.clip import clip_frames
from roadgaze.models.scout.task import NONE, UNKNOWN, encode_task
from tests.scouts import densities, noisy_drive, tiny_model


@pytest.fixture(scope="module")
def model():
    return tiny_model()[0]


@pytest.mark.parametrize(
    ("fps", "last", "frames"),
    [
        pytest.param(25, 20, list(range(5, 21)), id="25 fps"),
        pytest.param(25, 2, [0] * 14 + [1, 2], id="the start"),
        pytest.param(50, 40, list(range(10, 41, 2)), id="50 fps"),
        pytest.param(5, 9, [6, 6, 6, 6, 6, 7, 7, 7, 8, 8, 8, 8, 8, 9, 9, 9], id="5 fps"),
    ],
)
def test_a_clip_spans_the_same_time_at_any_rate(fps, last, frames):
    assert clip_frames(np.arange(60) / fps, np.array([last]))[0].tolist() == frames


@pytest.mark.parametrize(
    ("fps", "changes"),
    [(25, {}), (29.97, {}), (10, {"patch_frames": 2, "window": (8, 4, 4)})],
    ids=["25 fps", "30 fps", "one window over the clip"],
)
def test_each_frame_gets_the_networks_map_of_its_clip(fps, changes):
    model, network, _ = tiny_model(**changes)
    drive = noisy_drive(30, fps)
    found, task = densities(model, drive), model.context(drive)
    pictures = np.stack([frame.rgb((32, 32)) for frame in drive.video.frames()])
    for frames in clip_frames(drive.frame_times_s, np.array([0, 9, 29])):
        encoded = encode_task({k: v[frames] for k, v in task.items()}, network.architecture)
        logits = network(*(torch.tensor(array[None]) for array in (pictures[frames], *encoded)))
        wanted = (logits.sigmoid() / logits.sigmoid().sum()).log()
        np.testing.assert_allclose(found[frames[-1]], wanted[0].detach(), atol=1e-4)


@pytest.mark.parametrize("fps", [25, 30])
def test_a_stream_begins_one_half_clip_per_frame(model, monkeypatch, fps):
    begin, begun = model.runner.begin, []
    monkeypatch.setattr(model.runner, "begin", lambda parts: begun.extend(parts) or begin(parts))
    assert len(densities(model, noisy_drive(20, fps))) == len(begun) == 20


def test_live_telemetry_gives_the_batch_numbers_and_the_future_changes_nothing():
    model, drive = tiny_model(task=("action",))[0], noisy_drive(24, fps=8)
    whole, live = densities(model, drive), model.stream(drive.camera)
    np.testing.assert_allclose(densities(model, drive.until(1.51)), whole[:13], atol=1e-5)
    buffer = np.empty((27, 48, 3), np.uint8)
    for frame, speed, row in zip(
        drive.video.frames(), drive.telemetry["speed_kmh"], whole, strict=True
    ):
        buffer[:] = frame.rgb()
        stepped = live.step(frame.time_s, frame=buffer, telemetry={"speed_kmh": speed})
        np.testing.assert_allclose(stepped.log_density, row, atol=1e-5)
    assert np.abs(densities(model, drive.replace(telemetry=None)) - whole).max() > 1e-3


def test_live_context_holds_until_it_expires(model):
    drive = noisy_drive(1)
    told, untold = model.stream(drive.camera), model.stream(drive.camera)

    def gap(time_s, **context):
        frame = drive.video.pictures[0]
        found = told.step(time_s, frame=frame, context=context).log_density
        return np.abs(found - untold.step(time_s, frame=frame).log_density).max()

    assert gap(0, next_action="turn_left", distance_m=20) == gap(2) > 1e-3
    assert gap(4) == 0
    with pytest.raises(InputError, match="next_action is 'left'"):
        gap(5, next_action="left")
    with pytest.raises(InputError, match="not a task input"):
        gap(5, distance=20)


def test_a_silent_camera_gives_way_to_the_prior(model):
    drive = noisy_drive(1)
    live = model.stream(drive.camera)
    blind = live.step(0).log_density
    seen = live.step(1, frame=drive.video.pictures[0]).log_density
    assert np.exp(blind).sum() == pytest.approx(1, abs=1e-5)
    np.testing.assert_array_equal(live.step(1.2).log_density, seen)
    np.testing.assert_array_equal(live.step(2).log_density, blind)


def test_lacking_inputs_are_noted_and_lacking_video_is_refused(model):
    drive = noisy_drive(2, info={"weather": "Rainy", "location": "moon"})
    densities(model, drive)
    (note,) = drive.notes.lines()
    assert "location" in note
    assert "weather" not in note
    with pytest.raises(InputError, match="SCOUT needs video"):
        densities(model, drive.replace(video=None))


def test_unknown_differs_from_no_intersection_nearby():
    numbers, labels = encode_task({}, PAPER)
    assert np.isnan(numbers).all()
    assert set(labels) == {UNKNOWN}
    far = {"distance_m": [np.inf] * 16, "action": ["turn_left"] * 9 + ["straight"] * 7}
    numbers, labels = encode_task(far, PAPER)
    assert (numbers[0, 2], *labels[:4]) == (0, 8, NONE, NONE, UNKNOWN)
    assert encode_task(far, RELEASE)[0].tolist() == [[0, 0, 10_000]] * 4


def test_the_authors_bdd_a_networks_get_their_own_ids_and_unit():
    clip = {"speed_kmh": [36] * 16, "location": ["Highway"] * 16}
    for conventions, speed, location in (("dreyeve", 36, 21), ("bdda", 10, 22)):
        numbers, labels = encode_task(clip, replace(RELEASE, conventions=conventions))
        assert (numbers[0, 1], labels[-1]) == (speed, location)
