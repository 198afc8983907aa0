"""What a report says in words, the same in a terminal and on a page."""

from collections.abc import Iterator, Mapping
from typing import Any

from affinet.events.problems import counted

Data = Mapping[str, Any]
Estimate = Mapping[str, float]
FEW_USERS = 30  # with fewer to resample, an interval is too narrow


def printable(text: str) -> str:
    """Spell out, as Python would, what a terminal would obey or a file could not hold."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def decimals(data: Data) -> int:
    """Enough to tell the models apart where recall is low."""
    return 3 if max(model["metrics"]["recall"]["value"] for model in data["models"].values()) >= 0.1 else 4


def interval(estimate: Estimate, digits: int, sign: str = "") -> str:
    return f"{estimate['low']:{sign}.{digits}f} to {estimate['high']:{sign}.{digits}f}"


def amount(value: float | None) -> str:
    """About three digits, never with an exponent."""
    if value is None:
        return "-"
    return f"{value:,.{sum(value < bound for bound in (100, 10, 0.1))}f}"


def spelled(value: Any) -> str:
    """A setting's value."""
    if isinstance(value, Mapping):
        return ", ".join(f"{name}={spelled(member)}" for name, member in value.items()) or "none"
    if isinstance(value, list | tuple):
        return ",".join(map(spelled, value)) or "none"
    if isinstance(value, float):
        return f"{value:.10g}"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def standings(data: Data) -> list[str]:
    """The labels, best first by recall and then MRR."""
    metrics = {label: model["metrics"] for label, model in data["models"].items()}
    return sorted(metrics, key=lambda label: [-metrics[label][name]["value"] for name in ("recall", "mrr")])


def difference(data: Data, model: str, minus: str, metric: str) -> dict[str, float]:
    for pair in data["differences"]:
        found = pair["metrics"][metric]
        if (pair["model"], pair["minus"]) == (model, minus):
            return dict(found)
        if (pair["model"], pair["minus"]) == (minus, model):  # 0.0 - x, since -x would print as -0.000
            return {"value": 0.0 - found["value"], "low": 0.0 - found["high"], "high": 0.0 - found["low"]}
    raise KeyError(f"there is no pair {model!r} and {minus!r}: the models are {', '.join(data['models'])}")


def is_clear(data: Data, estimate: Estimate) -> bool:
    """Whether a difference is beyond its interval."""
    return data["data"]["users"] >= FEW_USERS and (estimate["low"] > 0 or estimate["high"] < 0)


def setting(data: Data) -> str:
    """The protocol, the cases, and what was ranked."""
    design, sizes = data["design"], data["data"]
    stream = "interactions" if design["task"] == "items" else "follows"
    start, end = (f"{100 * share:.4g}%" for share in design["span"])
    how = {
        "replay": f"Replay: fitted on the first {start} of the {stream}, then asked and told in time order",
        "split": f"Split by time: fitted on the first {start} of the {stream}, and told nothing later",
        "random": f"Random split, which ignores time: fitted on {start} of the pairs in the {stream}",
        "transfer": f"Transfer: a random split of the network that follows the first {start} of the {stream}",
        "untouched": f"Untouched items: fitted on the first {start} of the {stream}, then shown later items",
    }[design["protocol"]]
    how += f", with cases up to {end}" * (design["span"][1] < 1)
    among = f"the whole catalogue of {sizes['catalogue']:,} {design['task']}"
    if design["protocol"] == "untouched":
        among = f"all {sizes['catalogue']:,} of those"
    if design["negatives"]:
        among = f"the answer among {counted(design['negatives'], 'sampled negative')}"
    cases = f"{counted(sizes['cases'], 'case')} from {counted(sizes['users'], 'user')}"
    return f"{how}. {cases}{', repeats included' * design['repeats']}; each ranks {among}."


def verdict(data: Data) -> str:
    (best, *others), digits, metric = standings(data), decimals(data), f"recall@{data['design']['k']}"
    own = data["models"][best]["metrics"]["recall"]
    if not others:
        return f"{best} has a {metric} of {own['value']:.{digits}f}. Add a model to compare it with."
    gap = difference(data, best, others[0], "recall")
    if abs(gap["value"]) < 1e-12:
        return f"{best} and {others[0]} are level on {metric}, at {own['value']:.{digits}f}."
    lead = f"{best} is ahead of {others[0]} by {gap['value']:.{digits}f} in {metric}"
    paired = f"paired 95% interval {interval(gap, digits, '+')}"
    if data["data"]["users"] < FEW_USERS:
        return f"{lead}, but there are too few users to rule out chance."
    if not is_clear(data, gap):
        return f"{lead}, but that could be chance: the {paired} includes zero."
    doubtful = [other for other in others if not is_clear(data, difference(data, best, other, "recall"))]
    rest = f" Its lead over {', '.join(doubtful)} could be chance." if doubtful else ""
    return f"{lead}. That is beyond chance: the {paired} excludes zero.{rest}"


def remarks(data: Data) -> Iterator[str]:
    """What else a reader needs, to judge the figures."""
    for label, model in data["models"].items():
        if model["refit_every"]:
            every = counted(model["refit_every"], "new event")
            yield f"{label} has no update method, so it was refitted after every {every}."
        if model["transferred"]:
            yield f"{label} learned its weights on the earlier network, and its times leave that out."
        for trial in model["sweep"]:
            if trial["chosen"]:
                trials = counted(len(model["sweep"]), "trial")
                yield f"{label} uses {spelled(trial['settings'])}, the best of {trials} on validation data."
    undated = [f"{rows:,} in {name}" for name, rows in data["data"]["undated_rows"].items() if rows]
    if undated and data["design"]["protocol"] not in ("random", "transfer"):
        yield f"Rows with no timestamp ({', '.join(undated)}) are known from the start, whenever they arose."
    if data["data"]["users"] < FEW_USERS:
        yield f"With fewer than {FEW_USERS} users, the intervals are too narrow to trust."
