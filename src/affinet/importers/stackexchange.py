"""A Stack Exchange site's dump. A question is an item; answers, comments and favourites interact with it."""

import html
import re
import sqlite3
from collections.abc import Callable, Iterator
from xml.etree.ElementTree import ParseError, fromstring

from affinet.base.errors import InputError
from affinet.events import DAY
from affinet.importers.files import File, damaged
from affinet.importers.lines import records
from affinet.importers.rows import Drop, Interaction, Item, Row, identifier, labels, moment, paragraphs
from affinet.importers.scratch import database
from affinet.importers.tally import Tally

Fields = dict[str, str]

FILES = re.compile(r"(posts|comments|votes)\.xml")
EXPECTED = "Posts.xml"
_SINCE = 2008
_ANSWER, _FAVOURITE = ' PostTypeId="2"', ' VoteTypeId="5"'  # Within a value, a quote is always escaped.
_POSTS = "posts (id TEXT PRIMARY KEY, question TEXT, asked INTEGER) WITHOUT ROWID"

_FRAME = re.compile(r"\s*<(?P<end>/?)(posts|comments|votes)\s*(?P<empty>/?)>\s*")
# Dumps hold control characters, bare and as references, that XML forbids.
_FORBIDDEN = re.compile(
    r"&#x0*(?:[0-8BCEF]|1[0-9A-F]|D[89A-F][0-9A-F]{2}|FFF[EF]);|[\0-\x08\x0b-\x1f\ufffe\uffff]"
)
_INLINE = re.compile(r"</?(?:a|b|code|del|em|i|kbd|s|span|strike|strong)\b[^<>]*>", re.IGNORECASE)
_MARKUP = re.compile(r"<[!/a-zA-Z][^<>]*>")


def rows(files: list[File], tally: Tally) -> Iterator[Row]:
    named = {file.stem: file for file in files}
    if "posts.xml" not in named:
        raise InputError(f"{files[0].name} is not Posts.xml: give the folder or archive that holds the dump")
    with database(_POSTS) as posts:
        site = _Site(posts, tally)
        # An answer may come before its question, so answers get a pass of their own.
        yield from _elements(named["posts.xml"], site.question, tally)
        yield from _elements(named["posts.xml"], site.answer, tally)
        for name, parse in (("comments.xml", site.comment), ("votes.xml", site.favourite)):
            if name in named:
                yield from _elements(named[name], parse, tally)


def plain_text(markup: str) -> str:
    """The words of a post. The site has sanitised its HTML, so every `<` opens a tag."""
    return " ".join(html.unescape(_MARKUP.sub(" ", _INLINE.sub("", markup))).split())


class _Site:
    def __init__(self, posts: sqlite3.Connection, tally: Tally) -> None:
        self._posts, self._tally = posts, tally

    def question(self, line: str) -> Item | None:
        if _ANSWER in line:
            return None
        post = _fields(line)
        if post["PostTypeId"] != "1":
            raise Drop("tag wikis and other posts that are neither questions nor answers")
        item_id, time = identifier(post["Id"]), moment(post["CreationDate"], _SINCE)
        author = _person(post, "OwnerUserId")
        self._remember(item_id, item_id, time)
        if author is None:
            self._tally.noted["items with no author, who was deleted"] += 1
        text = paragraphs(post.get("Title"), plain_text(post.get("Body", "")))
        return Item(item_id, time, author, text, labels(re.split("[<>|]", post.get("Tags", ""))))

    def answer(self, line: str) -> Interaction | None:
        if _ANSWER not in line:
            return None
        post = _fields(line)
        question, asked = self._thread(post["ParentId"], "answer")
        self._remember(post["Id"], question, asked)  # Comments on it count, whoever wrote it.
        text = plain_text(post.get("Body", ""))
        return _interaction(post, _person(post, "OwnerUserId"), "answer", question, asked, text)

    def comment(self, line: str) -> Interaction:
        row = _fields(line)
        thread = self._thread(row["PostId"], "comment")
        return _interaction(row, _person(row, "UserId"), "comment", *thread, row.get("Text"))

    def favourite(self, line: str) -> Interaction:
        if _FAVOURITE not in line:
            raise Drop("votes other than favourites")
        row = _fields(line)
        thread = self._thread(row["PostId"], "favourite")
        # A vote has only its day. The end of that day is the first moment when it had surely happened.
        return _interaction(row, _person(row, "UserId"), "favourite", *thread, None, delay=DAY - 1)

    def _remember(self, post: str, question: str, asked: int) -> None:
        if not self._posts.execute(
            "INSERT OR IGNORE INTO posts VALUES (?, ?, ?)", (post, question, asked)
        ).rowcount:
            raise Drop("repeated posts")

    def _thread(self, post: str, kind: str) -> tuple[str, int]:
        found = self._posts.execute("SELECT question, asked FROM posts WHERE id = ?", (post,)).fetchone()
        if found is None:
            raise Drop(f"{kind}s whose question is not in the dump")
        return found


def _interaction(
    row: Fields, user_id: str | None, kind: str, question: str, asked: int, text: str | None, delay: int = 0
) -> Interaction:
    if user_id is None:
        raise Drop(f"{kind}s by deleted users or the Community bot")
    time = moment(row["CreationDate"], _SINCE) + delay
    if time < asked:
        raise Drop(f"{kind}s older than the question that they were merged into")
    return Interaction(user_id, question, time, kind, None, text, identifier(f"{kind}-{row['Id']}"))


def _person(row: Fields, name: str) -> str | None:
    user_id = row.get(name)
    return identifier(user_id) if user_id and user_id != "-1" else None


def _fields(line: str) -> Fields:
    try:
        return fromstring(line).attrib
    except ParseError:  # Searching every row for these would take as long as parsing it.
        return fromstring(_FORBIDDEN.sub(" ", line)).attrib


def _elements(file: File, parse: Callable[[str], Row | None], tally: Tally) -> Iterator[Row]:
    """Each row is a line, and is parsed alone: one broken row then costs only itself."""
    opened = closed = False

    def parse_line(line: str) -> Row | None:
        nonlocal opened, closed
        if line.lstrip().startswith("<row "):
            return parse(line)
        if frame := _FRAME.fullmatch(line):
            opened, closed = True, bool(frame["end"] or frame["empty"])
        elif opened:  # Before that come the declaration and, in newer dumps, a licence.
            raise ValueError(line)
        return None

    yield from records(file, parse_line, tally)
    if not closed:
        raise damaged(file.name, "its closing tag is missing")
