"""A training run's folder: its unfinished state, and the model that arrives whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from roadgaze.core.errors import InputError
from roadgaze.models.checkpoint import CARD_NAME
from roadgaze.training.loop import CURVES, Trainer

UNFINISHED = "unfinished"
_RESULTS = (CARD_NAME, "*.safetensors", "*.onnx", CURVES)


@dataclass(frozen=True)
class Workspace:
    """`trainer` resumes what an identical run began. The model's files go in `folder`.

    `scratch` outlives a kill and is deleted when the run ends.
    """

    trainer: Trainer
    folder: Path
    scratch: Path


@contextmanager
def workspace(
    out: Path, trainer: Trainer, identity: str, *, overwrite: bool
) -> Iterator[Workspace]:
    """Train into `out`. `identity` is a hash of all that decides the result."""
    trainer.check_devices()
    scratch = out / UNFINISHED / identity
    others = [run for run in (out / UNFINISHED).glob("*") if run != scratch]
    # The card arrives last, so files without it beside our own state are from a killed handover.
    handing_over = scratch.exists() and not (out / CARD_NAME).exists()
    if not overwrite and not handing_over and _results(out):
        raise InputError(f"{out} already holds a trained model. Give another -o, or --overwrite.")
    if not overwrite and others:
        raise InputError(
            f"{out} holds an unfinished run with other inputs or settings. Repeat its command to "
            "resume it, give another -o, or discard it with --overwrite."
        )
    try:
        scratch.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write to {out}: {error.strerror}.") from error
    run = Workspace(replace(trainer, folder=scratch), Path(tempfile.mkdtemp(dir=scratch)), scratch)
    try:
        yield run
    except InputError:
        # A run that was refused before its first epoch must not stand in the way of the mended one.
        if not any(scratch.glob("*.state")):
            shutil.rmtree(scratch if others else scratch.parent, ignore_errors=True)
        raise
    if run.trainer.leads:
        _hand_over(run, out)


def _results(out: Path) -> list[Path]:
    return [path for pattern in _RESULTS for path in out.glob(pattern)]


def _hand_over(run: Workspace, out: Path) -> None:
    (out / CARD_NAME).unlink(missing_ok=True)
    if (run.scratch / CURVES).exists():
        shutil.copytree(run.scratch / CURVES, run.folder / CURVES)
    for path in sorted(run.folder.iterdir(), key=lambda path: path.name == CARD_NAME):
        if (out / path.name).is_dir():
            shutil.rmtree(out / path.name)
        path.replace(out / path.name)
    shutil.rmtree(out / UNFINISHED)
