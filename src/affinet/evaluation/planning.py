"""The schedules that an evaluation needs or, if the data does not allow them, advice that has been tried."""

from collections.abc import Iterator
from dataclasses import replace

from affinet.base.errors import InputError
from affinet.evaluation.design import Design
from affinet.evaluation.protocols import Schedule, UnfitError, schedule
from affinet.events import Batch
from affinet.graph.rules import Rules


def plan(batch: Batch, design: Design, rules: Rules, sweeping: bool) -> tuple[Schedule, Schedule | None]:
    """The test's schedule, and that of validation if there is a sweep."""
    name, _ = design.stream
    if getattr(batch, name) is None:
        other = replace(design, task="people" if design.task == "items" else "items")
        advice = f'use task "{other.task}"' if getattr(batch, other.stream[0]) is not None else "give some"
        raise InputError(f'task "{design.task}" predicts {name}, and there are none: {advice}')
    try:
        return _schedules(batch, design, rules, sweeping)
    except UnfitError as error:
        working = [advice for advice, other in _changes(design) if _works(batch, other, rules, sweeping)]
        if sweeping:
            plain = [(f" and {advice}", other) for advice, other in _changes(design) if not working]
            changes = [("", design), *plain]
            working += [f"drop the sweep{also}" for also, other in changes if _works(batch, other, rules)][:1]
        advice = ", or ".join(working) or "another protocol would not help, so give more data"
        raise InputError(f"{error}: {advice}") from None


def _schedules(
    batch: Batch, design: Design, rules: Rules, sweeping: bool
) -> tuple[Schedule, Schedule | None]:
    test = schedule(batch, design, rules)
    if not sweeping:
        return test, None
    try:
        return test, schedule(batch, replace(design, span=design.validation_span), rules)
    except UnfitError as error:
        raise UnfitError(f"in the sweep's validation data, {error}") from None


def _changes(design: Design) -> Iterator[tuple[str, Design]]:
    if design.protocol not in ("replay", "split"):
        yield 'use protocol "replay"', replace(design, protocol="replay")
    if design.protocol == "random":
        return
    at_random = replace(design, protocol="random", repeats=False)
    yield 'use protocol "random"' + " without repeats" * design.repeats, at_random
    if design.task == "items" and not design.repeats:
        yield "turn repeats on", replace(design, repeats=True)


def _works(batch: Batch, design: Design, rules: Rules, sweeping: bool = False) -> bool:
    try:
        _schedules(batch, design, rules, sweeping)
    except UnfitError:
        return False
    return True
