"""Is this better than what I have, on my data? Protocols, metrics and a report."""

from affinet.evaluation.contestants import ModelError
from affinet.evaluation.evaluate import evaluate
from affinet.evaluation.report import Report

__all__ = ["ModelError", "Report", "evaluate"]
