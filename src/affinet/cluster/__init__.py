"""Fits, sweeps and exports on a Ray cluster. Ray loads only once `connect` is called."""

from affinet.cluster.connection import Cluster, connect

__all__ = ["Cluster", "connect"]
