"""Running the command in this process, and looking at what it leaves."""

import json

from typer.testing import CliRunner

from affinet.cli import app

QUICK = ("--model", "dge", "--set", "walks=5", "--set", "dimensions=16", "--threads", "1")


def run(*arguments, code=0):
    result = CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def answer(*arguments):
    return json.loads(run(*arguments, "--format", "json").stdout)


def ids(*arguments):
    return [one["id"] for one in answer(*arguments)]


def refusal(*arguments):
    """The message of a run that must end on bad input."""
    result = run(*arguments, code=1)
    assert result.stdout == ""
    assert result.stderr.splitlines()[-1].startswith("error: ")
    return result.stderr


def table_options(folder, **tables):
    """Write each list of rows as JSON Lines, and return the options that name the files."""
    options = []
    for name, rows in tables.items():
        path = folder / f"{name}.jsonl"
        path.write_text("".join(json.dumps(row, default=str) + "\n" for row in rows))
        options += [f"--{name}", path]
    return options


def fitted(folder, **tables):
    run("fit", folder / "data", *table_options(folder, **tables), *QUICK)
    return folder / "data"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}
