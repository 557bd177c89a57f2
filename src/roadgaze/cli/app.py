"""The `roadgaze` command. Command modules import their heavy parts only when they run."""

import sys
from importlib import import_module
from importlib.util import find_spec

import typer

from roadgaze.core.errors import InputError

app = typer.Typer(
    help="Predict where a car driver looks, score such predictions and explain measured gaze.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


@app.callback()
def _root() -> None:
    pass


for _name in (
    "demo",
    "inspect",
    "predict",
    "evaluate",
    "truth",
    "label",
    "train",
    "rules",
    "report",
):
    if find_spec(f"roadgaze.cli.{_name}"):
        _command = getattr(import_module(f"roadgaze.cli.{_name}"), _name)
        if isinstance(_command, typer.Typer):
            app.add_typer(_command, name=_name)
        else:
            app.command(_name)(_command)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Exits with 0, with 2 for bad input, or with 1 if some drives failed."""
    try:
        app(arguments, prog_name="roadgaze")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
