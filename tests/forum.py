"""A made-up Stack Exchange site for the examples. Even users keep to bread, and odd users to boats."""

from datetime import datetime, timedelta
from pathlib import Path
from random import Random
from xml.sax.saxutils import quoteattr

from typer.testing import CliRunner

from affinet.cli import app

EXAMPLES = Path(__file__).parent.parent / "examples"
TOPICS = ("bread", "boats")
MARKUP = '<img src=x onerror="alert(1)"> & {user}'  # ends every title


def title(question):
    return f"{TOPICS[int(question) % 2]} {question} {MARKUP}"


def affinet(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output


def import_forum():
    """Write the dump in the current folder, and import it as the examples say."""
    random, rows = Random(0), []
    for question in range(60):
        asked = datetime(2020, 1, 1) + timedelta(hours=question)
        author, *others = random.sample(range(question % 2, 24, 2), 4)
        rows.append(_row(question, author, asked, PostTypeId=1, Title=title(question), Body="<p>How?</p>"))
        for number, user in enumerate(others, 1):
            answered = asked + timedelta(minutes=50 * number)
            rows.append(_row(100 * number + question, user, answered, PostTypeId=2, ParentId=question))
    Path("dump").mkdir()
    Path("dump/Posts.xml").write_text("\n".join(["<posts>", *rows, "</posts>"]))
    affinet("import", "stackexchange", "dump", "--out", "tables")


def _row(post, user, time, **more):
    fields = {"Id": post, "OwnerUserId": user, "CreationDate": time.isoformat()} | more
    return f"<row {' '.join(f'{name}={quoteattr(str(value))}' for name, value in fields.items())} />"
