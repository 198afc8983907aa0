"""`affinet backup`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from affinet.cli import options
from affinet.cli.messages import note


def backup(
    folder: options.Folder, out: Annotated[Path, Argument(metavar="OUT", help="The file to write.")]
) -> None:
    """Copy a data folder into one file, also while it is being served."""
    from affinet.store.backup import back_up

    back_up(folder, out)
    note(f"Backed up {folder} to {out}.")
