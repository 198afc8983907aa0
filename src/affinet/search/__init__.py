"""Exact top-k among the nodes that a request admits: by a scan, or by the threshold algorithm."""
