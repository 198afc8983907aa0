"""The GraphNet paper's experiments, each one call to `affinet.evaluate`."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
from common import parser, paths_of, read, show, verdict
from tfidf import TfIdf

from affinet import Auto, GraphNet, Node2Vec, evaluate

NET = GraphNet(freshness=0)
LAYER = replace(NET, layers=0)
LAYERS = {
    "graphnet": NET,
    "the paper's layer": replace(LAYER, counts=False, chosen=False),
    "text-only layer": replace(LAYER, counts=False),
    "layer with counts": LAYER,
}
PEERS = LAYERS | {"node2vec": Node2Vec(), "trending": "trending", "auto": "auto"}
PLAIN = replace(NET, sampler="uniform")
SHORT = replace(
    PLAIN, words=16, history=4, layers=1, examples=150_000
)  # an LSTM over whole texts takes hours
SAMPLED = {"negatives": 99, "k": 100}

# The protocol's options, the models, and by how much the first must beat others.
EXPERIMENTS = {
    "random": ({"protocol": "random", **SAMPLED}, PEERS, {"text-only layer": 1.10}),
    "catalogue": ({"protocol": "random", "k": 100}, PEERS, {}),
    "month": ({"protocol": "transfer", **SAMPLED}, PEERS, {"text-only layer": 1.17, "node2vec": 1.32}),
    "untouched": ({"protocol": "untouched", **SAMPLED}, LAYERS | {"tf-idf": TfIdf}, {"tf-idf": 1.17}),
    "parts": (
        {"protocol": "random", **SAMPLED},
        {
            "uniform sampler": PLAIN,
            "mean aggregator": replace(PLAIN, aggregator="mean"),
            "LSTM aggregator": replace(PLAIN, aggregator="lstm"),
            "frozen words": replace(PLAIN, word_rate=0),
        },
        {},
    ),
    "encoders": ({"protocol": "random", **SAMPLED}, {"mean": SHORT, "LSTM": replace(SHORT, text="lstm")}, {}),
    "feed": ({}, {"auto": "auto", "auto with graphnet": Auto(graphnet=True), "graphnet": "graphnet"}, {}),
}


def last_month(data, name):
    """The span of the last calendar month."""
    months = pd.to_datetime(read(data, name, "interactions").timestamp.astype(int), unit="s").dt.to_period(
        "M"
    )
    return float((months < months.max()).mean()), 1.0


def rows_of(report, targets):
    labels, rows = list(report.data["models"]), []
    for label in labels:
        ratio, new = report[labels[0]]["mrr"] / report[label]["mrr"], report.data["models"][label]["slices"]
        row = {"model": label, "MRR": f"{report[label]['mrr']:.3f}"}
        row["95%"] = "{:.3f} to {:.3f}".format(*report.interval(label, "mrr"))
        row["first over it"] = f"{ratio:.2f}"
        row["target"] = f"{targets[label]}: {verdict(ratio >= targets[label])}" if label in targets else ""
        if report.data["design"]["protocol"] == "replay":
            row["recall"] = f"{report[label]['recall']:.3f}"
            row["on new items"] = f"{new['new items']['recall']['value']:.3f}"
        rows.append(row | {"fit, s": f"{report[label]['fit_s']:.0f}"})
    return rows


def main():
    options = parser(__doc__)
    options.add_argument("--sets", nargs="+", default=["reddit", "travel"])
    options.add_argument("--only", nargs="+", choices=[*EXPERIMENTS, "pretrained"], default=list(EXPERIMENTS))
    options.add_argument("--models", nargs="+", help="only the models with these labels")
    options.add_argument("--word-vectors", help='a GloVe or word2vec file, for "pretrained"')
    options.add_argument("--encoder", help='a sentence encoder, for "pretrained"')
    options.add_argument("--out", type=Path, help="a folder for the HTML reports")
    arguments = options.parse_args()
    sources = {name: value for name in ("word_vectors", "encoder") if (value := getattr(arguments, name))}
    pretrained = {name: replace(PLAIN, **{name: value}) for name, value in sources.items()}
    experiments = EXPERIMENTS | {"pretrained": ({"protocol": "random", **SAMPLED}, pretrained, {})}
    for experiment in arguments.only:
        design, models, targets = experiments[experiment]
        models = {label: model for label, model in models.items() if label in (arguments.models or models)}
        for name in arguments.sets:
            span = {"span": last_month(arguments.data, name)} if experiment == "month" else {}
            tables = paths_of(arguments.data, name)
            report = evaluate(models, **tables, **design, **span, cases=5000, threads=arguments.threads)
            show(f"{experiment} on {name}, {report.data['data']['cases']} cases", rows_of(report, targets))
            if arguments.out:
                report.save(arguments.out / f"{experiment}-{name}.html")


if __name__ == "__main__":
    main()
