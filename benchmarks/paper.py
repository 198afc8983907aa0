"""The DGE paper's experiments on public data: Tables 3 and 4, and Figures 3 to 8."""

from pathlib import Path

from common import parser, show
from paper_lab import COLLEGE, DOUBAN, FRIENDS, LASTFM, REDDIT, Lab, against, interval
from paper_timings import search, threads

from affinet import DGE
from affinet.evaluation.design import Design

DAY = 86_400
MODELS = ["dge", "deepwalk", "node2vec", "line", "wrmf", "rmfx", "pn", "trending"]
# Four trials for each model, of which one is its defaults.
SWEEP = {
    "dimensions": [32, 128],
    "dge.alpha": [1 / 3, 7 / 3],
    "deepwalk.window": [8, 3],
    "node2vec.q": [1, 4],
    "line.samples": [1200, 300],
    "wrmf.regularisation": [0.015, 30],
    "rmfx.regularisation": [0.1, 0.01],
    "pn.peers": [0, 10, 50, 250],
    "trending.half_life": [None, DAY, 30 * DAY, 365 * DAY],
}
SHARES = {"equal": DGE()} | {
    f"{name} 7/9": DGE(**dict.fromkeys(("alpha", "beta", "gamma"), 1 / 9) | {name: 7 / 9})
    for name in ("alpha", "beta", "gamma")
}
SIZES = {"dimensions": [16, 32, 64, 128, 256], "walks": [2, 5, 10, 30, 50]}


def tables(lab):
    """Tables 3 and 4, and Figures 7 and 8, which come from the same runs."""
    reports = {}
    for task in (LASTFM, DOUBAN, REDDIT, FRIENDS, COLLEGE):
        reports[task.title] = report = lab.evaluate("tuned", task, MODELS, sweep=SWEEP)
        tuned = {name: found["settings"] for name, found in report["models"].items()}
        if task.short_lived:  # a split hides nearly every answer from the models
            _accuracy(task.title, report)
            title = f"{task.title}, replayed"
            reports[title] = lab.evaluate("replayed", task, tuned, protocol="replay")
            _accuracy(title, reports[title])
        else:
            _accuracy(task.title, report, lab.evaluate("sampled", task, tuned, negatives=99))
    _arhr(lab, reports)
    _cold_start(reports)


def settings(lab):
    """Figures 4 and 5. The paper chooses its settings from them, so they use validation data."""
    models = SHARES | {
        f"{name} {size}": DGE(**{name: size}) for name, sizes in SIZES.items() for size in sizes
    }
    models["freshness 0"] = DGE(freshness=0)
    first_label = {}
    labels = {label: first_label.setdefault(repr(model), label) for label, model in models.items()}
    distinct = {label: models[label] for label in first_label.values()}
    reports = {
        task.title: lab.evaluate("settings", task, distinct, span=Design().validation_span)
        for task in (LASTFM, DOUBAN)
    }
    rows = [{"setting": label} for label in labels]
    for title, report in reports.items():
        for row, label in zip(rows, labels.values(), strict=True):
            row[title] = interval(report["models"][label]["metrics"]["recall"])
            row[f"less the defaults, {title}"] = against(report, label, "equal")
    show("Figures 4 and 5: DGE's Recall@10 on validation data", rows)


def _accuracy(title, report, sampled=None):
    rows = []
    for name, found in sorted(report["models"].items(), key=lambda pair: -pair[1]["by_k"]["recall"][9]):
        recall = found["by_k"]["recall"]
        row = {"model": name, "R@1": f"{recall[0]:.3f}", "R@5": f"{recall[4]:.3f}"}
        row |= {"R@10": interval(found["metrics"]["recall"]), "less DGE's": against(report, name, "dge")}
        if sampled:
            row["R@10 of 100"] = interval(sampled["models"][name]["metrics"]["recall"])
        for trial in found["sweep"]:
            if trial["chosen"]:
                row["chosen"] = ", ".join(
                    f"{key} {'auto' if value is None else format(round(value, 3), ',.10g')}"
                    for key, value in trial["settings"].items()
                )
        rows.append(row)
    data, design = report["data"], report["design"]
    new = data["slices"][f"new {design['task']}"] / data["cases"]
    facts = (
        f"{data['cases']:,} cases, {data['catalogue']:,} candidates, {new:.0%} of answers not chosen before"
    )
    show(f"Table {3 if design['task'] == 'items' else 4}: {title}; {design['protocol']}, {facts}", rows)


def _arhr(lab, reports):
    curves = {
        title: {name: dict(enumerate(found["by_k"]["arhr"], 1)) for name, found in report["models"].items()}
        for title, report in reports.items()
    }
    lab.draw("arhr", "K", "ARHR", curves)
    show("Figure 7: ARHR at 10", _by_model(reports, lambda found: found["metrics"]["arhr"]))


def _cold_start(reports):
    cold = {
        f"{title} ({report['data']['slices']['cold users']:,})": report
        for title, report in reports.items()
        if report["data"]["slices"]["cold users"]
    }
    rows = _by_model(cold, lambda found: found["slices"]["cold users"]["recall"])
    show("Figure 8: Recall@10 for users with under 20 edges (cases)", rows)


def _by_model(reports, estimate):
    return [
        {"model": name}
        | {title: interval(estimate(report["models"][name])) for title, report in reports.items()}
        for name in MODELS
    ]


PARTS = {part.__name__: part for part in (tables, settings, threads, search)}

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--only", action="append", choices=PARTS, help="a part to run; may be repeated")
    options.add_argument("--figures", type=Path, help="a folder for SVG files")
    options.add_argument(
        "--keep", type=Path, help="a folder for reports; any that it holds are not run again"
    )
    options.set_defaults(threads=1)
    arguments = options.parse_args()
    for part in arguments.only or PARTS:
        PARTS[part](
            Lab(arguments.data, arguments.threads, arguments.seeds, arguments.figures, arguments.keep)
        )
