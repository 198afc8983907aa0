"""The `affinet` command. Each command is a module, which imports the library only once it runs."""

import io
import sys
from importlib import import_module
from typing import Annotated

import typer

from affinet.cli.messages import reporting

COMMANDS = (
    *("demo", "import_", "fit", "update", "recommend", "similar", "evaluate", "serve", "export", "info"),
    *("backup", "restore", "move", "compact", "retrain"),
)

app = typer.Typer(
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _name in COMMANDS:
    app.command(_name.rstrip("_"))(reporting()(getattr(import_module(f"{__name__}.{_name}"), _name)))


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"affinet {version('affinet')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """A real-time social recommender: which items to see, and which people to follow."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal's encoding may lack an id's characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="affinet")
