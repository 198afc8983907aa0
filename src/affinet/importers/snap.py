"""SNAP's edge lists. A link is a follow, dated by its first appearance."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from msgspec.structs import astuple

from affinet.base.errors import InputError
from affinet.importers.files import File
from affinet.importers.lines import lines, records
from affinet.importers.rows import Drop, Follow, Row, identifier, link, moment
from affinet.importers.scratch import database
from affinet.importers.tally import Tally

FILES = re.compile(r"(?!readme|licen[cs]e|citing).*\.(txt|csv|tsv|edges)")
EXPECTED = "an edge list"
_ENDS, _TIME, _WEIGHT, _IGNORED = ["user_id", "target_id"], "timestamp", "weight", "-"
_COMMENTS = ("#", "%")
_SAMPLE_LINES, _SAMPLE_WIDTH = 1000, 1000
_HEADING = re.compile(
    r"(from|source|src|follower|user_id)[a-z_]* (to|target|dst|followe)[a-z_]*"
    r"|(?P<prefix>(node|id|numeric_id)_?)1 (?P=prefix)2",
    re.IGNORECASE,
)
_NAMED = {_TIME: re.compile("time|date|^(unix)?ts$"), _WEIGHT: re.compile("sign|weight|rating")}
_EPOCH = re.compile(r"[1-9]\d{8,18}(\.\d*)?")
_UNDIRECTED = re.compile(r"\bundirected\b|\bungraph\b|^% sym\b", re.IGNORECASE)

_LINKS = "links (source TEXT, target TEXT, time INTEGER)"
_FIRSTS = """SELECT source, target, min(time) AS first, count(*) FROM links
    GROUP BY source, target ORDER BY first, min(rowid)"""


def rows(files: list[File], tally: Tally, mutual: bool = False, columns: Sequence[str] = ()) -> Iterator[Row]:
    """`columns` overrides what the start of the file suggests."""
    file = _edge_list(files)
    start = [line[:_SAMPLE_WIDTH].strip() for line in islice(lines(file), _SAMPLE_LINES)]
    mutual |= any(
        map(_UNDIRECTED.search, [file.stem, *(line for line in start if line.startswith(_COMMENTS))])
    )
    roles = _checked(columns) if columns else _guess(file, start)
    with database(_LINKS) as links:
        follows = records(file, partial(_row, roles, mutual), tally)
        links.executemany("INSERT INTO links VALUES (?, ?, ?)", map(astuple, follows))
        for source, target, time, copies in links.execute(_FIRSTS):
            if copies > 1:
                tally.dropped["repeats of an earlier link"] += copies - 1
            yield Follow(source, target, time)
            if mutual:
                tally.noted["undirected links, each written both ways"] += 1
                yield Follow(target, source, time)


def _edge_list(files: list[File]) -> File:
    likely = [file for file in files if "edges" in file.stem] or files
    if len(likely) > 1:
        raise InputError(f"{likely[0].name} and {likely[1].name} could each be the edge list: give one file")
    return likely[0]


def _cells(line: str) -> list[str]:
    return line.replace(",", " ").split()


def _is_heading(cells: list[str]) -> bool:
    """Such as `FromNodeId ToNodeId`, `from,to` or `node_1,node_2`."""
    return bool(_HEADING.fullmatch(" ".join(cells[:2])))


def _guess(file: File, start: list[str]) -> list[str]:
    """Columns after the second go by their headings, or else by values that can mean only one thing."""
    split = [(line.startswith(_COMMENTS), _cells(line.lstrip("#%"))) for line in start]
    sample = [cells for comment, cells in split if cells and not comment and not _is_heading(cells)]
    widths = [len(cells) for cells in sample]
    width = max(widths, key=widths.count, default=2)
    headings = next((cells for _, cells in split if len(cells) == width and _is_heading(cells)), [""] * width)
    roles = list(_ENDS)
    for place in range(2, width):
        values = [cells[place] for cells in sample if len(cells) == width]
        role = next((role for role, name in _NAMED.items() if name.search(headings[place].lower())), None)
        if role is None and sum(bool(_EPOCH.fullmatch(value)) for value in values) > 0.9 * len(values):
            role = _TIME
        elif role is None and (
            set(values) == {"1"} or any(re.fullmatch(r"-\d\d?", value) for value in values)
        ):
            role = _WEIGHT
        if role is None or role in roles:
            example = ",".join(
                [*roles, _IGNORED if _TIME in roles else _TIME, *_IGNORED * (width - place - 1)]
            )
            raise InputError(
                f"{file.name}: cannot tell what column {place + 1} holds: name each column "
                f"{_TIME}, {_WEIGHT} or {_IGNORED}, as in --columns {example}"
            )
        roles.append(role)
    return roles


def _checked(columns: Sequence[str]) -> list[str]:
    named = [name for name in columns if name != _IGNORED]
    if len(set(named)) < len(named) or not set(_ENDS) <= set(named) <= {*_ENDS, _TIME, _WEIGHT}:
        raise InputError(
            f"--columns takes user_id and target_id once each, then perhaps {_TIME}, {_WEIGHT}, "
            f"and {_IGNORED} for a column to ignore"
        )
    return list(columns)


def _row(roles: list[str], mutual: bool, line: str) -> Follow | None:
    cells = _cells(line)
    if not cells[0].isdigit() and (cells[0].startswith(_COMMENTS) or _is_heading(cells)):
        return None
    fields = dict(zip(roles, cells, strict=True))
    source, target = identifier(fields["user_id"]), identifier(fields["target_id"])
    time = moment(fields[_TIME], 1970) if _TIME in fields else None
    if _WEIGHT in fields and not float(fields[_WEIGHT]) > 0:
        raise Drop("links whose sign or weight is not positive")
    return link(target, source, time) if mutual and target < source else link(source, target, time)
