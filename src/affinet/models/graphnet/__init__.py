"""GraphNet (Ying, Li and Li): an inductive network over text and neighbours."""

from affinet.models.graphnet.settings import GraphNet

__all__ = ["GraphNet"]
