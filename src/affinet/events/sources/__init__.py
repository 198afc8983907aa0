"""Frames and files of every format, each opened as a `Source` of raw cells."""
