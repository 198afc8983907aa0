"""Times each feature for each model through Python, the command line and HTTP, and lists the worst gaps.

Models have their defaults. The inputs are generated, from seeds that nothing was tuned on.

feature      python                 cli, a whole process    http
fit          fit, from Parquet      fit                     POST /v1/admin/retrain, until it is done
update-N     update with N events   update                  POST /v1/interactions
items        recommend              recommend               GET /v1/recommend/items
people       recommend_users        recommend --users       GET /v1/recommend/users
similar      similar_items          similar                 GET /v1/similar/items
export       every user's items     export                  POST /v1/recommend/items/many
evaluate     a replay, 300 cases    evaluate
import       a Reddit dump          import
save         save                   backup
load         load                   info
delete       delete_user            update, which purges    DELETE /v1/users
start-up     a new process, until its first answer          serve, until it is ready
  no model   importing Recommender  --help

n/a is a feature that the model or interface lacks. Row "none" holds what needs no model.
Tables go to stdout, and each figure to stderr as it comes. The exit status is 1 if anything failed.
"""

import argparse
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from breadth_gaps import Cell, growth, over_peers, over_python, show_gaps, show_worst, spelled
from breadth_inputs import Community
from breadth_interfaces import INTERFACES, CommandLine, flags
from breadth_peers import bare_process, peers
from common import median_seconds, paths_of, read, show, verdict
from generate import size

from affinet.settings import MODELS

FEATURES = ["fit", "update-1", "update-1000", "items", "people", "similar", "export", "evaluate", "import"]
FEATURES += ["save", "load", "delete", "start-up"]
WRITES = ["update-1", "update-1000", "delete"]  # they come last, so that the rest see the same data
ABSENT, FAILED = "n/a", "FAILED"
REHEARSAL = 1000  # interactions
TARGET = 2  # seconds, for `affinet recommend` on travel


def attempt(interface, feature, label):
    """Seconds, ABSENT or FAILED."""
    method = getattr(interface, {"import": "import_"}.get(feature, feature.replace("-", "_")), None)
    try:
        found = method() if method else ABSENT
    except (Exception, SystemExit) as error:  # `served` exits when its server does
        found = ABSENT if "has no vectors" in str(error) else FAILED
        if found == FAILED:
            print(f"{label} {feature}: {error!r}", file=sys.stderr)
    print(f"{label} {feature}: {as_text(found)}", file=sys.stderr)
    return found


def as_text(found):
    return found if isinstance(found, str) else spelled(found)


def has_times(row):
    return any(isinstance(found, float) for found in row.values())


class Run:
    def __init__(self, arguments):
        self.arguments, self.failed = arguments, False
        self.times, self.peers, self.users = {}, [], {}
        self.floors = {"cli": ("a bare process", bare_process())}

    def row(self, name, model, data, features):
        """By feature. If a kernel was compiled on the way, it is cached by now, so all is measured again."""
        kind = INTERFACES[name]
        features = [one for one in features if (one != "import" if model else one in kind.WITHOUT_MODEL)]
        label = f"{data.size:,} {name} {model or 'none'}"
        for _ in range(2):
            with kind(model, data, self.arguments.threads) as interface:
                found = {
                    one: attempt(interface, one, label) for one in sorted(features, key=WRITES.__contains__)
                }
                if name == "http" and name not in self.floors and has_times(found):
                    self.floors[name] = "an empty round trip", interface.round_trip()
            if not interface.compiled:
                return found
            print(f"{label}: kernels were compiled, so those figures do not count", file=sys.stderr)
        return dict.fromkeys(features, FAILED)

    def rehearse(self, data):
        """Load the kernels and libraries into this process, and compile what is not cached."""
        for model in [*self.arguments.models, ""]:
            if has_times(self.row("python", model, data, self.arguments.features)):
                list(peers(data, model, self.arguments.features, self.arguments.threads))

    def table(self, name, data):
        rows, features = [], self.arguments.features
        for model in [*self.arguments.models, ""]:
            if not (found := self.row(name, model, data, features)):
                continue
            cell = partial(Cell, data.size, name, model)
            self.times |= {cell(feature): one for feature, one in found.items() if isinstance(one, float)}
            self.failed |= FAILED in found.values()
            if name == "python" and has_times(found):
                others = peers(data, model, features, self.arguments.threads)
                self.peers += [(cell(feature), *other) for feature, *other in others]
                self.peers.append((cell("start-up"), *self.floors["cli"]))
            figures = {feature: as_text(found.get(feature, "")) for feature in features}
            rows.append({"model": f"`{model}`" if model else "none", **figures})
        self.users[data.size] = len(data.everybody)
        if rows:
            show(f"{name}: {data.size:,} interactions of {len(data.everybody):,} users", rows)

    def gaps(self):
        compared = over_peers(self.times, self.peers)
        show_gaps("`wrmf` against implicit", [gap for gap in compared if gap.against == "implicit"])
        show_worst("What an interface adds", over_python(self.times, self.floors))
        show_worst("Growth beyond what the job needs", growth(self.times, self.users))
        largest = [gap for gap in compared if gap.cell.size == max(self.users)]
        show_worst("Against a peer or the machine's limit, at the largest size", largest)


def travel(arguments, data):
    """The default model, on a real community."""
    with CommandLine("auto", data, arguments.threads) as cli:
        folder = cli.scratch / "travel"
        cli.affinet("fit", folder, *flags(arguments.travel), "--threads", arguments.threads)
        users = read(arguments.data, "travel", "interactions").user_id.sample(6, random_state=1).tolist()
        ask = partial(cli.affinet, "recommend", folder, "--")
        ask(users.pop())  # in case it compiles
        seconds = median_seconds(ask, users)
    row = {"median of 5": spelled(seconds), f"within {TARGET} s": verdict(seconds <= TARGET)}
    show("`affinet recommend` on a saved `travel` folder", [row])


def main(arguments, scratch):
    run, rehearsal = Run(arguments), Community(scratch / "rehearsal", REHEARSAL, 0)
    if "python" in arguments.interfaces:
        print("A rehearsal, which does not count:", file=sys.stderr)
        run.rehearse(rehearsal)
    for count in sorted(set(arguments.sizes)):
        data = Community(scratch / str(count), count, seed=count)
        for name in arguments.interfaces:
            run.table(name, data)
    if arguments.data:
        travel(arguments, rehearsal)
    run.gaps()
    return int(run.failed)


def parse():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, choices in (("models", MODELS), ("interfaces", INTERFACES), ("features", FEATURES)):
        parser.add_argument(f"--{name}", nargs="+", choices=choices, default=list(choices), metavar="NAME")
    parser.add_argument("--sizes", nargs="+", type=size, default=[5000, 100_000], help=size.__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--data", type=Path, help="a folder of data sets, to time `recommend` on travel")
    arguments = parser.parse_args()
    arguments.travel = arguments.data and paths_of(arguments.data, "travel")  # a wrong folder shows at once
    arguments.features = [feature for feature in FEATURES if feature in arguments.features]  # a fit is first
    return arguments


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        sys.exit(main(parse(), Path(scratch)))
