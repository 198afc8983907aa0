"""A real-time social recommender: which items to see, and which people to follow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from affinet.base.errors import DiskFullError as DiskFullError
    from affinet.base.errors import InputError as InputError
    from affinet.base.errors import StoreError as StoreError
    from affinet.evaluation import ModelError as ModelError
    from affinet.evaluation import Report as Report
    from affinet.evaluation import evaluate as evaluate
    from affinet.events import Table as Table
    from affinet.models.auto import Auto as Auto
    from affinet.models.baselines.line import LINE as LINE
    from affinet.models.baselines.neighbourhood import PN as PN
    from affinet.models.baselines.rmfx import RMFX as RMFX
    from affinet.models.baselines.trending import Trending as Trending
    from affinet.models.baselines.walks import DeepWalk as DeepWalk
    from affinet.models.baselines.walks import Node2Vec as Node2Vec
    from affinet.models.baselines.wrmf import WRMF as WRMF
    from affinet.models.dge import DGE as DGE
    from affinet.models.graphnet import GraphNet as GraphNet
    from affinet.recommender import Recommender as Recommender
    from affinet.results import Reason as Reason
    from affinet.results import Recommendation as Recommendation
    from affinet.upkeep import Upkeep as Upkeep

# Names load on first use, so that the command line can show its help without numba.
_HOMES = {
    "Auto": "models.auto",
    "DGE": "models.dge",
    "DeepWalk": "models.baselines.walks",
    "DiskFullError": "base.errors",
    "GraphNet": "models.graphnet",
    "InputError": "base.errors",
    "LINE": "models.baselines.line",
    "ModelError": "evaluation",
    "Node2Vec": "models.baselines.walks",
    "PN": "models.baselines.neighbourhood",
    "RMFX": "models.baselines.rmfx",
    "Reason": "results",
    "Recommendation": "results",
    "Recommender": "recommender",
    "Report": "evaluation",
    "StoreError": "base.errors",
    "Table": "events",
    "Trending": "models.baselines.trending",
    "Upkeep": "upkeep",
    "WRMF": "models.baselines.wrmf",
    "evaluate": "evaluation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'affinet' has no attribute {name!r}")
    return getattr(import_module(f"affinet.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
