"""The figures of `breadth.py` that are furthest from what they could be."""

from operator import attrgetter
from typing import NamedTuple

from common import show

WORST = 12  # rows in each list
BY_SHARE = attrgetter("share")
PER_EVENT = {"fit", "evaluate", "import", "save", "load", "delete", "start-up"}


class Cell(NamedTuple):
    size: int
    interface: str
    model: str  # empty for what needs none
    feature: str


class Gap(NamedTuple):
    cell: Cell
    seconds: float
    against: str
    least: float

    @property
    def share(self):
        """Of the time, that is accounted for."""
        return self.least / self.seconds


def spelled(seconds):
    value, unit = (1e3 * seconds, "ms") if seconds < 0.9995 else (seconds, "s")
    return f"{value:.{0 if value >= 9.95 else 1 if value >= 0.995 else 2}f} {unit}"


def over_python(times, floors):
    """An interface cannot save its floor: a bare process, or an empty round trip."""
    for cell, seconds in times.items():
        if cell.interface in floors and (base := times.get(cell._replace(interface="python"))):
            if cell.feature == "start-up":  # Python's is a whole process too
                yield Gap(cell, seconds, "Python", base)
            else:
                name, floor = floors[cell.interface]
                yield Gap(cell, seconds, f"Python and {name}", base + floor)


def growth(times, users):
    """`users` is their number at each size. One question or update should cost the same at any size."""
    small = min(users)
    for cell, seconds in times.items():
        if cell.size != small and (base := times.get(cell._replace(size=small))):
            by_users = users[cell.size] / users[small] if cell.feature == "export" else 1
            need = cell.size / small if cell.feature in PER_EVENT else by_users
            yield Gap(cell, seconds, f"its time at {small:,} times {need:.3g}", need * base)


def over_peers(times, peers):
    """`peers` holds `(cell, name, seconds)`."""
    return [Gap(cell, times[cell], name, least) for cell, name, least in peers if cell in times]


def show_worst(title, gaps):
    """Each feature's worst through each interface comes first, so that one cause cannot fill the list."""
    firsts, others = {}, []
    for gap in sorted((gap for gap in gaps if gap.share < 1), key=BY_SHARE):
        if firsts.setdefault((gap.cell.interface, gap.cell.feature, gap.against), gap) is not gap:
            others.append(gap)
    show_gaps(title, sorted([*firsts.values(), *others][:WORST], key=BY_SHARE))


def show_gaps(title, gaps):
    rows = [
        {
            "feature": cell.feature,
            "model": f"`{cell.model}`" if cell.model else "none",
            "interface": cell.interface,
            "size": f"{cell.size:,}",
            "time": spelled(seconds),
            "against": f"{spelled(least)}, {against}",
            "ratio": f"{seconds / least:.1f}",
        }
        for cell, seconds, against, least in gaps
    ]
    if rows:
        show(title, rows)
