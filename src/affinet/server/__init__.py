"""The HTTP service: one process, one recommender, one writer."""

from affinet.server.kafka import Kafka
from affinet.server.keys import Keys
from affinet.server.limits import Limits
from affinet.server.running import Running, serve

__all__ = ["Kafka", "Keys", "Limits", "Running", "serve"]
