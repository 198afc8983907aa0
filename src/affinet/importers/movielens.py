"""MovieLens, in its three layouts. A film is an item, which people rate and tag."""

import csv
import re
from collections.abc import Callable, Iterator
from functools import partial

from affinet.base.errors import InputError
from affinet.importers.files import File
from affinet.importers.lines import records
from affinet.importers.rows import Interaction, Item, Misfit, Row, identifier, labels, moment
from affinet.importers.tally import Tally

FILES = re.compile(r"(movies|ratings|tags)\.(csv|dat)|u\.(data|item)")
EXPECTED = "ratings.csv, ratings.dat or u.data"
_HEADERS = ("userid,movieid,rating,timestamp", "userid,movieid,tag,timestamp", "movieid,title,genres")
_SINCE = 1995
_INDIFFERENT = 2.5  # stars; a rating up to this marks the film as seen, and does not promote it
_NO_GENRE = ("(no genres listed)", "unknown")
_FLAGGED_GENRES = (  # the last columns of u.item
    *("unknown", "Action", "Adventure", "Animation", "Children's", "Comedy", "Crime", "Documentary", "Drama"),
    *("Fantasy", "Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi", "Thriller", "War"),
    "Western",
)


def rows(files: list[File], tally: Tally) -> Iterator[Row]:
    if not all(FILES.fullmatch(file.stem) for file in files):
        raise InputError(f"{files[0].name} is not one of MovieLens's names, such as {EXPECTED}")
    if len({file.stem.replace("u.item", "u.data").rpartition(".")[2] for file in files}) > 1:
        names = ", ".join(file.name for file in files)
        raise InputError(f"{names} are from different MovieLens sets, whose ids clash: give only one")
    for file in files:
        name, _, ending = file.stem.partition(".")
        parse = _PARSERS[file.stem if name == "u" else name]
        yield from records(file, partial(_row, _SPLITTERS[ending], parse), tally)


def _row(split: Callable[[str], list[str]], parse: Callable[[list[str]], Row], line: str) -> Row | None:
    cells = split(line)
    if cells[0].isdigit() or not {"userid", "movieid"} & set(
        names := [cell.strip().lower() for cell in cells]
    ):
        return parse(cells)
    if ",".join(names) not in _HEADERS:
        raise Misfit(f"these are not MovieLens's columns: give {' or '.join(_HEADERS)}")
    return None


def _comma_separated(line: str) -> list[str]:
    try:
        return next(csv.reader([line], strict=True)) if '"' in line else line.split(",")
    except csv.Error:
        raise ValueError(line) from None


def _rating(cells: list[str]) -> Interaction:
    user_id, film, stars, time = cells
    if not 0 <= float(stars) <= 5:
        raise ValueError(stars)
    weight = float(stars) - _INDIFFERENT
    return Interaction(identifier(user_id), identifier(film), moment(int(time), _SINCE), "rating", weight)


def _tag(cells: list[str]) -> Interaction:
    user_id, film, *tag, time = cells  # The `::` layout has no quoting.
    return Interaction(
        identifier(user_id), identifier(film), moment(int(time), _SINCE), "tag", None, "::".join(tag)
    )


def _film(cells: list[str]) -> Item:
    film, title, *more, genres = cells
    tags = labels(genre for genre in genres.split("|") if genre not in _NO_GENRE)
    return Item(identifier(film), text="::".join([title, *more]), tags=tags)


def _flagged_film(cells: list[str]) -> Item:
    genres = (genre for genre, flag in zip(_FLAGGED_GENRES, cells[5:], strict=True) if flag == "1")
    return _film([*cells[:2], "|".join(genres)])


_SPLITTERS: dict[str, Callable[[str], list[str]]] = {
    "csv": _comma_separated,
    "dat": lambda line: line.split("::"),
    "data": str.split,
    "item": lambda line: line.split("|"),
}
_PARSERS: dict[str, Callable[[list[str]], Row]] = {
    "ratings": _rating,
    "tags": _tag,
    "movies": _film,
    "u.data": _rating,
    "u.item": _flagged_film,
}
