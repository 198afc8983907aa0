"""Brings vectors that were made elsewhere to the network's width."""

import numpy as np

from affinet.base.arrays import Vectors


def unit(vectors: Vectors) -> Vectors:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)


def principal_axes(vectors: Vectors, width: int) -> Vectors:
    """A column for each of the directions in which they vary most, then zeros."""
    centred = unit(vectors - vectors.mean(0))
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1][:, :width]
    return np.pad(axes, ((0, 0), (0, width - axes.shape[1])))
