"""Splits items into terms, in any script."""

import unicodedata

import numpy as np
import regex

from affinet.base.arrays import Array, Mask, Nodes
from affinet.base.ragged import Ragged
from affinet.base.strings import Strings
from affinet.graph.graph import Graph

_READ_BYTES = 8192  # of each text
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_RUN = regex.compile(f"{_UNSPACED}{{2,}}")
_WORD = regex.compile(r"#?\w{2,64}")


def words(text: str) -> list[str]:
    """Words and hashtags, in lower case. Scripts without spaces give overlapping pairs of characters."""
    text = unicodedata.normalize("NFKC", text).casefold()
    if not text.isascii():
        text = _RUN.sub(lambda run: f" {' '.join(map(str.__add__, run[0], run[0][1:]))} ", text)
    return _WORD.findall(text)


def text_of(texts: Ragged, row: int) -> str:
    """As much of a text as is read."""
    return texts[row][:_READ_BYTES].tobytes().decode(errors="ignore")


def labels_of(graph: Graph, items: Nodes) -> list[list[str]]:
    """Each item's tags and entities, as terms."""
    terms: list[list[str]] = [[] for _ in range(len(items))]
    for lists, mark in ((graph.tags, "#"), (graph.entities, "@")):
        if len(lists.pool):
            owners = np.repeat(np.arange(len(items)), lists.sizes(items)).tolist()
            for owner, label in zip(owners, graph.labels.strings(lists.gather(items)).to_text(), strict=True):
                terms[owner].append(mark + label.casefold().removeprefix(mark))
    return terms


def item_terms(graph: Graph, items: Nodes) -> tuple[Array, Strings, Mask]:
    """How many terms each item has, all of them end to end, and which are tags, hashtags or entities."""
    texts = [text_of(graph.texts, item) for item in items.tolist()]
    terms = [
        words(text) + own if text else own for text, own in zip(texts, labels_of(graph, items), strict=True)
    ]
    flat = Strings.of_text([term for own in terms for term in own])
    first = flat.data[flat.offsets[:-1]]
    return np.array([len(own) for own in terms]), flat, (first == ord("#")) | (first == ord("@"))
