"""Top-k among the nodes that a request admits: by a scan, the threshold algorithm or a large index."""
