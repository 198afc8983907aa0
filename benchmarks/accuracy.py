"""The default model's Recall@10 by replay on each set: as it is, without a source, or past its budget."""

from typing import get_args

from common import SETS, parser, paths_of, show

import affinet
from affinet.models.auto.layout import SourceName


def recalls(arguments, name, models, **options):
    shared = {"task": SETS[name], "threads": arguments.threads, **paths_of(arguments.data, name)}
    report = affinet.evaluate(models, **shared, **options)
    return {label: model["metrics"]["recall"] for label, model in report.data["models"].items()}


def accuracy(arguments, name):
    found = recalls(arguments, name, ["auto", "trending"])
    return {"set": name} | {
        label: "{value:.3f} ({low:.3f}-{high:.3f})".format(**r) for label, r in found.items()
    }


def ablation(arguments, name):
    """On earlier data than `accuracy` asks about, and with fewer lessons than the default."""
    models = {"all": affinet.Auto(lessons=5000), "prior only": affinet.Auto(lessons=0)}
    models |= {
        f"no {source}": affinet.Auto(lessons=5000, without=(source,)) for source in get_args(SourceName)
    }
    del models["no history"]  # it matters only with repeats on
    found = recalls(arguments, name, models, span=(0.7, 0.8))
    return {"set": name} | {label: f"{recall['value']:.3f}" for label, recall in found.items()}


def thinning(arguments, name):
    """With the budget lowered until the data is as far past it as 10M and 86M events are past the default."""
    events = affinet.Recommender("trending").fit(**paths_of(arguments.data, name)).info()
    events = events["interactions"] + events["follows"]
    models = {"within the budget": affinet.Auto()}
    models |= {f"{times} times over": affinet.Auto(budget=events // times) for times in (5, 43)}
    found = recalls(arguments, name, models)
    return {"set": name} | {label: f"{recall['value']:.3f}" for label, recall in found.items()}


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--sets", nargs="+", default=list(SETS))
    options.add_argument("--ablate", dest="measure", action="store_const", const=ablation, default=accuracy)
    options.add_argument("--budgets", dest="measure", action="store_const", const=thinning)
    arguments = options.parse_args()
    show("Recall@10", [arguments.measure(arguments, name) for name in arguments.sets])
