"""Word vectors: learned from the community's own texts by skip-gram, or read from a file."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from affinet.base.arrays import NONE, Array, Growing, Nodes, Vectors
from affinet.base.strings import Strings, Symbols
from affinet.base.work import spread
from affinet.models.embedding.skipgram import Objective, train
from affinet.models.embedding.tile import SLAB
from affinet.models.embedding.tree import Tree
from affinet.models.embedding.words import words
from affinet.models.graphnet.axes import principal_axes, unit
from affinet.models.graphnet.documents import Lexicon, Texts
from affinet.models.graphnet.settings import GraphNet
from affinet.models.graphnet.wordfiles import MOST_WORDS, read_word_vectors

_CORPUS = 30_000_000  # tokens that word vectors learn from
_PASSES, _WINDOW, _NEGATIVES, _RATE = 5, 8, 5, 0.05
_COMMON = 3e-4  # the share of the tokens past which a word counts less
_OWN = 0.5  # of a random vector is added to each, so that a word matches itself better than its synonyms
_BLOCK = 256  # texts


class Vocabulary(Lexicon):
    """Words that it has not learned are passed over."""

    STATE = (*Lexicon.STATE, "_words")

    def __init__(self, settings: GraphNet) -> None:
        super().__init__(settings.text_width)
        self._settings, self._words = settings, Symbols()
        self._file: tuple[list[str], Vectors] | None = None

    def prepare(self, learning: bool) -> None:
        if not learning:
            self._file = None
        elif self._settings.word_vectors and not self._file:
            known, found = read_word_vectors(Path(self._settings.word_vectors))
            self._file = known, unit(found - found.mean(0)) @ principal_axes(found, self._settings.text_width)

    def learn(self, corpus: Iterator[Texts], seed: int, threads: int) -> None:
        """Each vector's length is the word's weight, so that a plain mean is not ruled by common words."""
        names, sizes, tokens = self._tally(corpus)
        width, rng = self._settings.text_width, np.random.default_rng(seed)
        counts = np.bincount(tokens, minlength=len(names))
        vectors = rng.standard_normal((len(names), width), np.float32)  # these still match a word to itself
        if self._file:
            places = self._words.add(Strings.of_text(self._file[0]))
            vectors, counts = (_padded(part, len(self._words)) for part in (vectors, counts))
            vectors[places] = self._file[1]
        elif len(tokens):
            learned = _skip_gram(sizes, tokens, counts, width, seed, threads)
            learned -= np.average(learned, 0, counts).astype(np.float32)
            vectors = unit(learned) + _OWN * unit(vectors)
        weights = (
            np.log((len(tokens) + 2) / (counts + 1)) / np.log(len(tokens) + 2) * _kept_share(counts) ** 0.5
        )
        self.table.assign(unit(vectors) * weights[:, None].astype(np.float32))

    def rows(self, texts: Texts) -> tuple[Array, Nodes]:
        sizes, terms = self._terms(texts)
        return _known(sizes, self._words.find(terms))

    def _terms(self, texts: Texts) -> tuple[Array, Strings]:
        most = self._settings.words
        terms = [words(text)[:most] + labels[:most] for text, labels in texts]
        return np.array([len(own) for own in terms], np.int64), Strings.of_text(
            [t for own in terms for t in own]
        )

    def _tally(self, corpus: Iterator[Texts]) -> tuple[Nodes, Array, Nodes]:
        """Keep the commonest words. Return them, and the corpus as their numbers."""
        seen, sizes, tokens = Symbols(), Growing(np.int64), Growing(np.int32)
        for texts in corpus:
            own, terms = self._terms(texts)
            sizes.append(own)
            tokens.append(seen.add(terms))
            if len(tokens) > _CORPUS:
                break
        common = np.argsort(-np.bincount(tokens.array), kind="stable")[:MOST_WORDS]
        self._words, numbers = Symbols(), np.full(len(seen), NONE, np.int32)
        numbers[common] = self._words.add(seen.strings(common))
        return numbers[common], *_known(sizes.array, numbers[tokens.array])


def _padded(rows: Array, size: int) -> Array:
    return np.concatenate([rows, np.zeros((size - len(rows), *rows.shape[1:]), rows.dtype)])


def _known(sizes: Array, tokens: Nodes) -> tuple[Array, Nodes]:
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return np.bincount(owners[tokens != NONE], minlength=len(sizes)), tokens[tokens != NONE]


def _kept_share(counts: Array) -> Array:
    """As word2vec thins common words. In a small corpus, none is common."""
    return np.minimum(1, np.sqrt(max(30, _COMMON * counts.sum()) / np.maximum(counts, 1)))


def _skip_gram(sizes: Array, tokens: Nodes, counts: Array, width: int, seed: int, threads: int) -> Vectors:
    inputs, outputs = (Growing(np.float32, (-(-width // SLAB) * SLAB,)) for _ in range(2))
    for matrix in (inputs, outputs):
        matrix.grow(len(counts))
    inputs.array[:, :width] = np.random.default_rng(seed).uniform(-1, 1, (len(counts), width)) / width
    noise = np.repeat(np.arange(len(counts), dtype=np.int32), np.ceil(counts**0.75).astype(int))
    objective, share = Objective(outputs.array, Tree().branches, noise, _NEGATIVES), _kept_share(counts)
    ends, blocks = np.append(0, np.cumsum(sizes)), -(-len(sizes) // _BLOCK)

    def work(piece: int) -> None:
        first, rng = piece % blocks * _BLOCK, np.random.default_rng((seed, piece))
        part = tokens[ends[first] : ends[min(first + _BLOCK, len(sizes))]]
        own, part = _known(
            sizes[first : first + _BLOCK], np.where(rng.random(len(part)) < share[part], part, NONE)
        )
        lines = np.full((len(own), own.max() + 1), NONE, np.int32)
        lines[np.arange(lines.shape[1]) < own[:, None]] = part
        rate = _RATE * (1 - piece / (_PASSES * blocks))
        train(lines, inputs.array, objective, outputs.array[:0], _WINDOW, rate, seed, piece * _BLOCK)

    spread(work, _PASSES * blocks, threads, "Learning word vectors")
    return inputs.array[:, :width] + outputs.array[:, :width]
