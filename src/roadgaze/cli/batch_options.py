"""The options of every command that runs over drives and writes results."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from roadgaze.cli.batch import Batch

_OVERWRITE = "Compute everything afresh, and replace what is there without keeping it."
_JOBS = "Drives to run at a time on this machine. The default is its usable cores."
_SCHEDULER = "Run the drives on the Dask cluster at this address."


def batch_options(
    out: Annotated[Path, Option("--out", "-o", help="The folder for the results.")],
    overwrite: Annotated[bool, Option("--overwrite", help=_OVERWRITE)] = False,
    jobs: Annotated[int | None, Option("--jobs", "-j", min=1, help=_JOBS)] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help=_SCHEDULER)] = None,
) -> "Batch":
    from roadgaze.cli.batch import Batch

    return Batch(out, overwrite=overwrite, jobs=jobs, scheduler=scheduler)
