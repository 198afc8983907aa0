"""A faiss index of vectors as they stood: cells of similar direction, which hold 8-bit codes."""

from collections.abc import Callable
from typing import Any, cast

import faiss
import numpy as np

from affinet.base.arrays import Array, Nodes, Vectors, stretches
from affinet.search.scan import Codes

TRUSTED = 256  # so many of the best are nearly all among the candidates
_DEPTH = 320  # candidates
_RECALL = 0.985  # of those best, on the sample queries
_MARGIN = 0.9  # for requests whose filters reach further down
_SAMPLED = 48  # vectors for each cell, to train on
_PIECE = 1 << 16


class Cells:
    """It decides how many cells to read by comparing its answers to sample queries with the exact ones."""

    def __init__(self, codes: Codes, cosine: bool, queries: Vectors, check: Callable[[], None]) -> None:
        """`check` is called between steps, and may raise."""
        faiss.omp_set_num_threads(1)  # for this thread only
        self._codes, self._cosine = codes, cosine
        size, width = codes.codes.shape
        self._count = max(1, int(size**0.5 / 2))
        sample = self._vectors(np.random.default_rng(0).integers(size, size=_SAMPLED * self._count))
        # The mean adds the same to every product, and would crowd the cells. Cosines go by distance instead,
        # which orders unit vectors alike, and tells them apart even if all lean one way.
        mean = np.float32(0) if cosine else sample.mean(axis=0)
        metric = faiss.METRIC_L2 if cosine else faiss.METRIC_INNER_PRODUCT
        self._index = cast(Any, faiss.index_factory(width, f"IVF{self._count},SQ8", metric))
        self._index.sq.rangestat_arg = 0.25  # the winners are long, and may lie outside the sample's range
        self._index.train(sample - mean)
        exact = faiss.ResultHeap(len(queries), min(TRUSTED, size), keep_max=True)
        for slots in stretches(np.arange(size, dtype=np.int32), _PIECE):
            check()
            vectors = self._vectors(slots)
            listed = vectors.any(axis=1) | (not cosine)  # zeros are no nearer than a cosine of 0
            self._index.add_with_ids(vectors[listed] - mean, slots[listed].astype(np.int64))
            exact.add_result(*faiss.knn(queries, vectors, exact.k, faiss.METRIC_INNER_PRODUCT))
        # A vector shorter than this is outside the best for nearly every query, wherever it points.
        bars = exact.D.min(axis=1) / np.linalg.norm(queries, axis=1)
        self.needed = max(0.0, _MARGIN * float(np.quantile(bars, 0.1)))
        self.probed = 2  # 0 if the vectors are too evenly spread for an index to beat the scan
        while self.probed and self._recall(queries, exact.D) < _RECALL:
            check()
            self.probed = self.probed + 1 + self.probed // 3 if self.probed < self._count // 2 else 0
        if not self.probed:
            self._index.reset()

    def search(self, vector: Vectors, effort: int = 1) -> Nodes:
        """Candidates' slots. Nearly all of the best `TRUSTED * effort ** 2` are among them."""
        options = faiss.SearchParametersIVF()
        options.nprobe = min(self.probed * effort, self._count)
        slots = self._index.search(vector[None], _DEPTH * effort**2, params=options)[1][0]
        return slots[slots >= 0].astype(np.int32)

    def _recall(self, queries: Vectors, best: Array) -> float:
        """It goes by scores, so that equal vectors can stand in for each other."""
        floors = best.min(axis=1) - 1e-5 * np.abs(best).max(axis=1)
        found = [
            (self._vectors(self.search(query)) @ query >= floor).sum()
            for query, floor in zip(queries, floors, strict=True)
        ]
        return np.minimum(found, best.shape[1]).sum() / best.size

    def _vectors(self, slots: Array) -> Vectors:
        vectors = self._codes.codes[slots] * self._codes.steps[slots][:, None]
        if self._cosine:
            faiss.normalize_L2(vectors)
        return vectors
