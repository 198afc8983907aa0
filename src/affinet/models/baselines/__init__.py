"""The models that the DGE paper compares itself with, behind the same protocol."""
