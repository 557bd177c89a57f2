"""Which drives a model trains on and which choose its best epoch. Test runs do neither."""

from collections.abc import Callable, Sequence

from roadgaze.core.drive import Drive
from roadgaze.core.errors import InputError

HELD_OUT_SHARE = 0.1


def split_drives(
    drives: Sequence[Drive], say: Callable[[str], None]
) -> tuple[list[Drive], list[Drive]]:
    """The drives for training and for validation.

    `info["split"]` decides where there is one. Without a validation drive, the last tenth of the
    drives, and at least one, is held out; a single drive leaves the second list empty.
    """
    kept = [d for d in drives if d.info.get("split") != "test" and "excluded" not in d.info]
    training = [drive for drive in kept if drive.info.get("split") != "validation"]
    if not training:
        raise InputError(
            "Every drive is one that its dataset keeps for validation or testing, or excludes. "
            "Give its training runs too."
        )
    if len(kept) < len(drives):
        say(f"Left out, as test runs or excluded by their dataset: {len(drives) - len(kept)}.")
    if len(training) < len(kept) or len(kept) == 1:
        return training, [drive for drive in kept if drive not in training]
    count = max(round(HELD_OUT_SHARE * len(kept)), 1)
    return kept[:-count], kept[-count:]
