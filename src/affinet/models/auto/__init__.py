"""The default model: candidates from many sources, in the order of a small ranker that keeps learning."""

from affinet.models.auto.model import Auto

__all__ = ["Auto"]
