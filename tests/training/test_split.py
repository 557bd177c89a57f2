import pytest

from roadgaze.core.camera import Camera
from roadgaze.core.drive import Drive
from roadgaze.core.errors import InputError
from roadgaze.training.split import split_drives


def split(*names):
    drives = [Drive(str(n), Camera(4, 3), info={"split": name}) for n, name in enumerate(names)]
    return ["".join(drive.name for drive in part) for part in split_drives(drives, print)]


def test_a_datasets_own_split_decides_and_test_runs_are_left_out():
    assert split("validation", "train", "test", "train") == ["13", "0"]


def test_without_one_the_last_drives_are_held_out():
    assert split("", "", "", "test") == ["01", "2"]
    assert split("") == ["0", ""]


def test_test_runs_alone_are_refused():
    with pytest.raises(InputError, match="training runs too"):
        split("test", "validation")
