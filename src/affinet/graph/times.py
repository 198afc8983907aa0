"""Special moments, in microseconds since 1970."""

NEVER = -(2**62)  # before everything: an edge that ended then is in no view
UNDATED = NEVER + 1  # a row that gave no timestamp, until it is given one
LONG_AGO = -62_135_596_800_000_000  # the year 1, when undated history happened
FOREVER = 2**62
