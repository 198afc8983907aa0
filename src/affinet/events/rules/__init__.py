"""What makes a column valid. Each rule takes Arrow cells, and reports faults to a `Reading`."""
