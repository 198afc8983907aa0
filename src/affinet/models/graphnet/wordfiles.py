"""Reads GloVe, fastText and word2vec files, as they are published."""

import zipfile
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from affinet.base.arrays import Vectors
from affinet.base.errors import InputError
from affinet.base.extras import needing
from affinet.events.compression import DAMAGE
from affinet.models.embedding.words import words

MOST_WORDS = 200_000  # of the corpus, and again of a file
_ENTRIES = 2 * MOST_WORDS  # that are read
_PURPOSE = "graphnet's word_vectors"
_ADVICE = "give GloVe, word2vec or fastText text, or word2vec binary that is named .bin"


def read_word_vectors(path: Path) -> tuple[list[str], Vectors]:
    """A file's first words, as `words` spells them. The first spelling wins."""
    found: dict[str, Vectors] = {}
    try:
        with ExitStack() as opened:
            for key, values in _entries(path, opened):
                if len(spelt := words(key)) == 1 and len(spelt[0]) == len(key) and spelt[0] not in found:
                    found[spelt[0]] = np.array(values, np.float32)
                    if len(found) == MOST_WORDS:
                        break
    except InputError:
        raise
    except (OSError, ValueError, TypeError, RuntimeError, zipfile.BadZipFile, *DAMAGE) as error:
        raise InputError(f"cannot read word vectors from {path} ({str(error)[:200]}): {_ADVICE}") from error
    if not found or not np.isfinite(vectors := np.stack([*found.values()])).all():
        raise InputError(f"{path} holds no word vectors, or some that are not finite")
    return list(found), vectors


def _entries(path: Path, opened: ExitStack) -> Iterator[tuple[str, Any]]:
    """Of a zip, the largest file is read, as text."""
    if path.suffix.lower() == ".zip":
        archive = opened.enter_context(zipfile.ZipFile(path))
        largest = max(archive.infolist(), key=lambda member: member.file_size)
        return _lines(opened.enter_context(archive.open(largest)))
    if ".bin" not in path.suffixes:
        return _lines(opened.enter_context(needing("graphnet", _PURPOSE, "smart_open").open(path, "rb")))
    loader = needing("graphnet", _PURPOSE, "gensim.models").KeyedVectors.load_word2vec_format
    found = loader(path, binary=True, limit=_ENTRIES, unicode_errors="replace")
    return zip(found.index_to_key, found.vectors, strict=True)


def _lines(file: IO[bytes]) -> Iterator[tuple[str, list[bytes]]]:
    """A key may hold spaces, as some of GloVe's do, which gensim cannot read."""
    first = file.readline(1 << 20).removeprefix(BOM_UTF8)
    headed = len(fields := first.split()) == 2 and all(field.isdigit() for field in fields)
    if (width := int(fields[1]) if headed else len(fields) - 1) < 1:
        raise ValueError("line 1 has no numbers")
    for number, line in enumerate(islice(file if headed else chain([first], file), _ENTRIES), 1 + headed):
        if len(fields := line.split()) == width + 1:
            yield fields[0].decode(errors="replace"), fields[1:]
        elif 0 < len(fields) <= width and not line[:1].isspace():  # else its key is or holds a space
            raise ValueError(f"line {number} has fewer than {width} numbers")
