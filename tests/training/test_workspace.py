import pytest

from roadgaze.core.errors import InputError
from roadgaze.training.loop import Trainer
from roadgaze.training.workspace import workspace


def train(out, identity, *, overwrite=False, error=None, state=True):
    with workspace(out, Trainer(), identity, overwrite=overwrite) as run:
        resumed = (run.trainer.folder / "net.state").exists()
        if state:
            (run.trainer.folder / "net.state").touch()
        (run.folder / "model.json").write_text(identity)
        if error:
            raise error
    return resumed


def test_a_killed_run_leaves_no_model_and_only_the_same_run_resumes_it(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, "a", error=KeyboardInterrupt)
    assert not (tmp_path / "model.json").exists()
    with pytest.raises(InputError, match="unfinished run with other inputs"):
        train(tmp_path, "b")
    assert train(tmp_path, "a")
    assert [path.name for path in tmp_path.iterdir()] == ["model.json"]


def test_a_model_is_replaced_only_on_request_and_only_by_a_finished_one(tmp_path):
    train(tmp_path, "a")
    with pytest.raises(InputError, match="already holds a trained model"):
        train(tmp_path, "b")
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, "b", overwrite=True, error=KeyboardInterrupt)
    assert (tmp_path / "model.json").read_text() == "a"
    assert not train(tmp_path, "c", overwrite=True)
    assert (tmp_path / "model.json").read_text() == "c"


def test_a_refused_run_does_not_block_the_mended_one(tmp_path):
    with pytest.raises(InputError, match="no gaze"):
        train(tmp_path, "a", error=InputError("no gaze"), state=False)
    train(tmp_path, "b")
    assert (tmp_path / "model.json").read_text() == "b"
