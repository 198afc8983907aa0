"""Publishers' own files, turned into the interactions, follows and items tables.

Each format is a module with `FILES`, a pattern for the names that it reads, and `rows`, a generator.
"""
