"""Publishers' own files, turned into the interactions, follows and items tables.

Each format is a module with `FILES`, a pattern for the names that it reads; `EXPECTED`, the same in words;
and `rows`, a generator. `run` finds the files, and writes what `rows` yields.
"""
