"""`affinet restore`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from affinet.cli import options
from affinet.cli.messages import note


def restore(
    backup: Annotated[Path, Argument(metavar="BACKUP", help="A file from `affinet backup`.")],
    folder: options.Folder,
    replace: options.Replace = False,
) -> None:
    """Check a backup, and make a data folder of it."""
    from affinet.store import backup as backups

    backups.restore(backup, folder, replace)
    note(f"Restored {backup} to {folder}.")
