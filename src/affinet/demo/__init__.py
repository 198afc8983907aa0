"""A generated community, and a short story played on it."""

from affinet.demo.community import Community, generate

__all__ = ["Community", "generate"]
