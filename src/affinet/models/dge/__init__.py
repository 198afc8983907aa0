"""DGE, by Liu, Zhang and Gulla: recommendation from graph embedding and temporal context."""

from affinet.models.dge.model import DGE

__all__ = ["DGE"]
