"""Node vectors from random walks: transition rows, walks, and skip-gram with either objective."""
