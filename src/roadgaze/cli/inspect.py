"""`roadgaze inspect`."""

from typing import TYPE_CHECKING, Annotated

import typer

from roadgaze.cli.options import with_drives

if TYPE_CHECKING:
    from roadgaze.formats.spec import DriveSpec


@with_drives
def inspect(
    drives: "list[DriveSpec]",
    full: Annotated[bool, typer.Option("--full", help="Show each of many drives in full.")] = False,
    decode: Annotated[
        bool, typer.Option("--decode", help="Decode every frame, to find damaged ones.")
    ] = False,
) -> None:
    """Say what was read, what was assumed and what is wrong."""
    import shutil
    import sys
    from concurrent.futures import ThreadPoolExecutor
    from functools import partial

    from roadgaze.cli.batch_workers import usable_cores
    from roadgaze.core.errors import InputError
    from roadgaze.render.inspection import in_full, inspect_drive, overview

    # Threads are enough: the time goes to Polars, the spreadsheet reader and the decoder.
    with ThreadPoolExecutor(usable_cores()) as pool:
        found = list(pool.map(partial(inspect_drive, decode=decode), drives))
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    if full or len(found) == 1:
        print("\n\n".join(in_full(drive, width) for drive in found))
    else:
        print(overview(found, width))
    if len(found) == 1 and found[0].errors:
        raise InputError("\n".join(found[0].errors))
    for drive in (drive for drive in found if drive.errors):
        print(f"{drive.name} failed: {' '.join(drive.errors)}", file=sys.stderr)
    if any(drive.errors for drive in found):
        raise typer.Exit(1)
