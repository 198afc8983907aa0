"""A frozen sentence encoder in place of word vectors: each text is one row of the table."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from affinet.base.arrays import Array, Growing, Nodes, Vectors
from affinet.base.errors import InputError
from affinet.base.extras import needing
from affinet.models.graphnet.axes import principal_axes
from affinet.models.graphnet.documents import Lexicon, Texts
from affinet.models.graphnet.settings import GraphNet

_SAMPLE = 2048  # texts that set the axes


class Sentences(Lexicon):
    STATE = (*Lexicon.STATE, "_axes")

    def __init__(self, settings: GraphNet) -> None:
        super().__init__(settings.text_width)
        self._settings = settings
        self._axes = Growing(np.float32, (settings.text_width,))  # a row for each coordinate, then the centre

    def prepare(self, learning: bool) -> None:
        self._encode([])

    def learn(self, corpus: Iterator[Texts], seed: int, threads: int) -> None:
        found = self._encode([*filter(None, map(_joined, next(corpus, []))), "."][:_SAMPLE])
        axes = principal_axes(found, self._settings.text_width)
        self._axes.assign(np.vstack([axes, found.mean(0) @ axes]))
        self.table.assign(self.table.array[:0])

    def rows(self, texts: Texts) -> tuple[Array, Nodes]:
        joined, first = [_joined(text) if len(self._axes) else "" for text in texts], len(self.table)
        if any(joined):
            self.table.append(
                self._encode([*filter(None, joined)]) @ self._axes.array[:-1] - self._axes.array[-1]
            )
        return np.array([*map(bool, joined)], np.int64), np.arange(first, len(self.table), dtype=np.int32)

    def forget(self, rows: Nodes) -> None:
        self.table.array[rows] = 0

    def _encode(self, texts: list[str]) -> Vectors:
        from affinet.models.graphnet.training import device_for  # which loads PyTorch

        encoder = _encoder(
            self._settings.encoder, str(device_for(self._settings.device)), self._settings.words
        )
        return encoder.encode(texts, normalize_embeddings=True, show_progress_bar=False)


def _joined(text: tuple[str, list[str]]) -> str:
    return " ".join([text[0], *text[1]]).strip()


@cache
def _encoder(name: str, device: str, tokens: int) -> Any:
    library = needing("graphnet", "graphnet's encoder", "sentence_transformers")
    try:
        encoder = library.SentenceTransformer(name, device=device)
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"cannot load the sentence encoder {name!r}: {cause}") from error
    encoder.max_seq_length = min(encoder.max_seq_length or tokens + 2, tokens + 2)  # with its two markers
    return encoder
