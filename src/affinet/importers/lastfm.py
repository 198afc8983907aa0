"""HetRec 2011's Last.fm set. An artist is an item, which people listen to and tag."""

import math
import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from affinet.events import DAY, SECOND
from affinet.importers.files import File
from affinet.importers.lines import Parsed, records
from affinet.importers.rows import Drop, Follow, Interaction, Item, Row, identifier, labels, link, moment
from affinet.importers.tally import Tally

FILES = re.compile(r"(artists|tags|user_(artists|friends|taggedartists(-timestamps)?))\.dat")
EXPECTED = "user_artists.dat, user_taggedartists.dat or user_friends.dat"
URL = "https://files.grouplens.org/datasets/hetrec2011/hetrec2011-lastfm-2k.zip"
_SINCE = 2002


def rows(files: list[File], tally: Tally) -> Iterator[Row]:
    named = {file.stem.removesuffix(".dat"): file for file in files}

    def table(name: str, parse: Callable[[list[str]], Parsed]) -> Iterator[Parsed]:
        def parse_line(line: str) -> Parsed | None:
            cells = line.split("\t")  # A quote is just a character here.
            return None if cells[0] in ("id", "tagID", "userID") else parse(cells)

        return records(named[name], parse_line, tally) if name in named else iter(())

    artists, tags = dict(table("artists", _name)), dict(table("tags", _name))
    firsts: dict[str, tuple[int, list[str]]] = {}  # when each artist was first tagged, and with what
    last = None
    exact = "user_taggedartists-timestamps"
    for user_id, artist, tag, time in table(exact if exact in named else "user_taggedartists", _tagging):
        last = max(time, last or time)
        if artist not in firsts or time < firsts[artist][0]:
            firsts[artist] = time, []
        if time == firsts[artist][0]:
            firsts[artist][1].append(tags.get(tag, ""))
        yield Interaction(user_id, artist, time, "tag", None, tags.get(tag))
    # Play counts are totals from the day of the crawl. Undated, they would come before every tagging.
    for user_id, artist, plays in table("user_artists", _listen):
        if last:
            tally.noted["listens dated a day after the last tagging, since they are final totals"] += 1
        yield Interaction(user_id, artist, last and last + DAY, "listen", math.log10(1 + plays))
    for friendship in table("user_friends", _friendship):
        tally.noted["follows with no date, which `fit` takes as long ago"] += 1
        yield friendship
    yield from _items(artists, firsts, tally)


def _items(artists: dict[str, str], firsts: dict[str, tuple[int, list[str]]], tally: Tally) -> Iterator[Item]:
    """A row comes just after the taggings that it quotes, so that it cannot give them away."""
    for artist, (time, tags) in firsts.items():
        if artist not in artists:
            tally.noted["items with no name, since artists.dat lacks them"] += 1
        yield Item(artist, time + SECOND, text=artists.get(artist), tags=labels(tags))
    yield from (Item(artist, text=name) for artist, name in artists.items() if artist not in firsts)


def _name(cells: list[str]) -> tuple[str, str]:
    return identifier(cells[0]), cells[1]


def _tagging(cells: list[str]) -> tuple[str, str, str, int]:
    user_id, artist, tag, *when = cells
    time = _when(*when)
    return identifier(user_id), identifier(artist), tag, time


@lru_cache(maxsize=1024)  # Most taggings are dated only to their month.
def _when(*cells: str) -> int:
    if len(cells) == 1:
        return moment(int(cells[0]), _SINCE)
    day, month, year = map(int, cells)
    return moment(f"{year:04}-{month:02}-{day:02}", _SINCE)


def _listen(cells: list[str]) -> tuple[str, str, int]:
    user_id, artist, plays = cells
    if int(plays) < 1:
        raise Drop("listens with no plays")
    return identifier(user_id), identifier(artist), int(plays)


def _friendship(cells: list[str]) -> Follow:
    user_id, friend = map(identifier, cells)
    return link(user_id, friend)
