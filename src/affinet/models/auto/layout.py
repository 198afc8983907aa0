"""The columns that sources add to, the features that the ranker reads, and what it believes at first."""

from typing import Literal, NamedTuple

import numpy as np

from affinet.base.arrays import Array
from affinet.graph.nodes import ITEM

SourceName = Literal[
    "paths", "next", "social", "authors", "text", "history", "counters", "factors", "vectors"
]
COLUMNS = 20

# Columns of the tally of targets. Where two share a line, the second counts recent edges most.
ALIKE, ALIKE_LATELY = 0, 1  # chosen by those who chose what the user chose
ALIKE_NOW, ALIKE_NOW_LATELY = 2, 3  # the same, from the user's last few choices
NEXT, BESIDE = 4, 5  # chosen right after, or right before, one of those
FRIENDS, FRIENDS_LATELY = 6, 7  # chosen by people whom the user follows
FANS, FANS_LATELY = 8, 9  # chosen by the user's followers
CIRCLE, CIRCLE_LATELY = 10, 11  # items: by authors whom the user knows; people: followed by the like-minded
OWN, OWN_LATELY = 12, 13  # items: the user's own history; people: other followers of the user's followers
SIMILAR = 14  # items: close in text to the history
STREAM = 15  # the community's latest events
PARTNERS, PARTNERS_LATELY = 16, 17  # chosen by those whom the user dealt with last
ONLOOKERS, ONLOOKERS_LATELY = 18, 19  # people: they follow those
SCOUTED, SCOUTED_QUOTA = ONLOOKERS, 30  # items have no onlookers, so GraphNet takes those columns

# Columns of the tally of people.
SHARED, SHARED_NOW = 0, 1  # they chose the same items
COFOLLOW, COFOLLOW_NOW = 2, 3  # they follow the same people
FOLLOWED, FOLLOWED_LATELY = 4, 5
FOLLOWER, FOLLOWER_LATELY = 6, 7
READ, READ_LATELY = 8, 9  # the user chose their items
READER, READER_LATELY = 10, 11  # they chose the user's items
PEOPLE_COLUMNS = 12

SCALES = 8  # of time, in a counter

# Where each block of features starts. All are logarithms or scores of about the same size.
RELATIVE = 0  # each column of targets, against the best candidate's
ABSOLUTE = RELATIVE + COLUMNS
PERSON = ABSOLUTE + COLUMNS  # the columns of people, for the candidate or its author
CHOOSERS = PERSON + PEOPLE_COLUMNS  # those who chose it last: alike, followed, its author, the user, the kind
RECEIVED = CHOOSERS + 5  # its counters, then the ages of its last, third last and first events
ACTED = RECEIVED + SCALES + 3  # the same for what the candidate or its author did
ALSO = ACTED + SCALES + 3  # and for their other kind of event; then their followers, or their items
AGE = ALSO + SCALES + 4  # its age, its place among the newest, and what it got since the user last acted
TEXT = AGE + 4  # words and labels, against the whole history and its end
FACTORS = TEXT + 4
VECTORS = FACTORS + 4
CONTEXT = VECTORS + 7  # the same for all candidates
FEATURES = CONTEXT + 11

# Sources that are not columns, after those that are.
NEWEST, POPULAR, BY_FACTORS, BY_VECTORS = range(2 * COLUMNS, 2 * COLUMNS + 4)


class Plan(NamedTuple):
    quotas: Array  # candidates from each column of targets, then of people, then each other source
    mask: Array  # by feature: 1 if it is used
    prior: Array  # by feature: its weight before any learning


def plan(side: int, without: tuple[str, ...]) -> Plan:
    found = Plan(
        np.zeros(BY_VECTORS + 1, np.int64), np.ones(FEATURES, np.float32), np.zeros(FEATURES, np.float32)
    )
    for name, column, quota, weight in _ITEM_COLUMNS if side == ITEM else _PEOPLE_COLUMNS:
        features = [RELATIVE + column, ABSOLUTE + column] if column < COLUMNS else [PERSON + column - COLUMNS]
        found.quotas[column], found.prior[features[0]] = quota * (name not in without), weight
        found.mask[features] = name not in without
    for name, source, quota in _OTHER_SOURCES:
        found.quotas[source] = quota * (name not in without)
    for name, block, weights in _OTHER_FEATURES:
        found.mask[block], found.prior[block] = name not in without, weights
    found.prior[AGE] *= side == ITEM
    return found._replace(prior=found.prior * found.mask)


# The source, the column, its quota of candidates, and the prior weight of its feature.
_ITEM_COLUMNS = (
    ("paths", ALIKE, 100, 0.15),
    ("paths", ALIKE_LATELY, 30, 0.1),
    ("paths", ALIKE_NOW, 40, 0.1),
    ("paths", ALIKE_NOW_LATELY, 10, 0),
    ("next", NEXT, 40, 0.1),
    ("next", BESIDE, 15, 0),
    ("social", FRIENDS, 50, 0.1),
    ("social", FRIENDS_LATELY, 25, 0.05),
    ("social", FANS, 0, 0),
    ("social", FANS_LATELY, 0, 0),
    ("authors", CIRCLE, 0, 0),
    ("authors", CIRCLE_LATELY, 25, 0.1),
    ("history", OWN, 30, 0.2),
    ("history", OWN_LATELY, 30, 0.2),
    ("text", SIMILAR, 40, 0.05),
    ("counters", STREAM, 100, 0.1),
    ("authors", PARTNERS, 0, 0),
    ("authors", PARTNERS_LATELY, 10, 0),
    ("graphnet", SCOUTED, SCOUTED_QUOTA, 0),
    ("social", COLUMNS + FOLLOWED_LATELY, 0, 0),
    ("paths", COLUMNS + SHARED, 0, 0),
    ("paths", COLUMNS + SHARED_NOW, 0, 0),
    ("social", COLUMNS + FOLLOWED, 0, 0.15),
    ("social", COLUMNS + FOLLOWER, 0, 0),
    ("social", COLUMNS + FOLLOWER_LATELY, 0, 0),
    ("authors", COLUMNS + READ, 0, 0.05),
    ("authors", COLUMNS + READ_LATELY, 0, 0),
    ("authors", COLUMNS + READER, 0, 0),
    ("authors", COLUMNS + READER_LATELY, 0, 0),
)
_PEOPLE_COLUMNS = (
    ("paths", ALIKE, 40, 0.1),
    ("paths", ALIKE_LATELY, 50, 0.05),
    ("paths", ALIKE_NOW, 10, 0),
    ("paths", ALIKE_NOW_LATELY, 10, 0),
    ("next", NEXT, 20, 0),
    ("next", BESIDE, 10, 0),
    ("social", FRIENDS, 40, 0.1),
    ("social", FRIENDS_LATELY, 25, 0.05),
    ("social", FANS, 15, 0.05),
    ("social", FANS_LATELY, 15, 0),
    ("authors", CIRCLE, 15, 0.05),
    ("authors", CIRCLE_LATELY, 15, 0),
    ("social", OWN, 10, 0),
    ("social", OWN_LATELY, 10, 0),
    ("counters", STREAM, 100, 0.1),
    ("social", PARTNERS, 0, 0),
    ("social", PARTNERS_LATELY, 20, 0.05),
    ("social", ONLOOKERS, 0, 0),
    ("social", ONLOOKERS_LATELY, 20, 0.05),
    ("authors", COLUMNS + SHARED, 25, 0.15),
    ("authors", COLUMNS + SHARED_NOW, 10, 0),
    ("paths", COLUMNS + COFOLLOW, 15, 0.05),
    ("paths", COLUMNS + COFOLLOW_NOW, 20, 0),
    ("social", COLUMNS + FOLLOWER, 25, 0.15),
    ("social", COLUMNS + FOLLOWER_LATELY, 40, 0.3),
    ("authors", COLUMNS + READ, 15, 0.15),
    ("authors", COLUMNS + READ_LATELY, 15, 0.05),
    ("authors", COLUMNS + READER, 5, 0.05),
    ("authors", COLUMNS + READER_LATELY, 5, 0),
)
_OTHER_SOURCES = (
    ("counters", NEWEST, 80),
    ("counters", POPULAR, 80),
    ("factors", BY_FACTORS, 80),
    ("vectors", BY_VECTORS, 80),
)
_OTHER_FEATURES: tuple[tuple[str, slice, tuple[float, ...] | float], ...] = (
    ("paths", slice(CHOOSERS, CHOOSERS + 1), 0),
    ("social", slice(CHOOSERS + 1, CHOOSERS + 2), 0),
    ("counters", slice(CHOOSERS + 2, RECEIVED), 0),
    ("counters", slice(RECEIVED, RECEIVED + SCALES), (0.05, 0.1, 0.15, 0.1, 0.05, 0.05, 0, 0.05)),
    ("counters", slice(RECEIVED + SCALES, AGE), 0),
    ("counters", slice(AGE, TEXT), (-0.15, 0, 0, 0)),
    ("text", slice(TEXT, FACTORS), (0.15, 0.05, 0.15, 0.05)),
    ("factors", slice(FACTORS, VECTORS), (0.05, 0.1, 0, 0)),
    ("vectors", slice(VECTORS, CONTEXT), (0.1, 0.05, 0, 0.05, 0, 0, 0)),
)
