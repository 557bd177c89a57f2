"""Run one job over many drives, with results written whole or not at all."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import typer

from roadgaze.core.drive import Drive
from roadgaze.core.errors import InputError
from roadgaze.formats.open import open_spec
from roadgaze.formats.spec import DriveSpec

Tick = Callable[[int], None]
"""Called with the number of frames finished since the last call."""
Job = Callable[[Drive, Path, Tick], Mapping[str, Any]]
"""Writes one drive's files into an empty folder and returns a small summary that JSON can hold.

It must pickle (a module's function, or a `partial` of one), since it may run in another process.
"""


@dataclass(frozen=True)
class Finished:
    """A drive whose files are in `folder`, from this run or an identical earlier one."""

    spec: DriveSpec
    folder: Path
    summary: Mapping[str, Any]


@dataclass
class Batch:
    """Where results go and how drives are run."""

    out: Path
    overwrite: bool = False
    failures: dict[str, str] = field(default_factory=dict)

    def run(
        self, command: str, specs: Sequence[DriveSpec], job: Job, settings: Mapping[str, Any]
    ) -> list[Finished]:
        """Run `job` on each drive. `settings` is all that changes its result, besides the drive."""
        finished = []
        for spec in specs:
            try:
                with _staged(self.out / spec.name) as folder:
                    summary = job(open_spec(spec), folder, lambda frames: None)
            except InputError as error:
                if len(specs) == 1:
                    raise
                self.failures[spec.name] = str(error)
            else:
                finished.append(Finished(spec, self.out / spec.name, summary))
        return finished

    @contextmanager
    def shared(self, command: str) -> Iterator[Path]:
        """An empty folder for the files about all drives; they move into `out` on success."""
        with _staged(self.out) as folder:
            yield folder

    def close(self) -> None:
        """List the drives that failed and exit with 1, if any did. Call it last."""
        for name, cause in self.failures.items():
            print(f"{name} failed: {cause}", file=sys.stderr)
        if self.failures:
            raise typer.Exit(1)


@contextmanager
def _staged(target: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)
        shutil.copytree(folder, target, dirs_exist_ok=True)
