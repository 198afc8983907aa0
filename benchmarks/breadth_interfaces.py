"""Each feature through Python, the command line and HTTP.

A feature is a method that returns seconds, or raises. An interface without the method lacks the feature.
Short reads give their median. Short writes give their mean, since some models learn in bursts.
"""

import http.client
import json
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from urllib.parse import urlencode, urlsplit

from client import KEY, served
from common import median_seconds, timed
from numba.core.event import install_recorder

from affinet import Recommender, evaluate, export
from affinet.importers.run import run as run_import

CASES = 300  # that an evaluation asks about
PATIENCE = 900  # seconds, for one process or request
MANY = 1000  # the most users that one request may name
COMPILING = "Compiling kernels"  # what a process says on stderr when it does
FIRST_ANSWER = "import sys, affinet; assert affinet.Recommender.load(sys.argv[1]).recommend(sys.argv[2])"


def flags(tables):
    return [part for name, path in tables.items() for part in (f"--{name}", path)]


def full(answer):
    if not answer:
        raise RuntimeError("the answer is empty")


def asking(ask, ids):
    return median_seconds(lambda id_: full(ask(id_)), ids)


def writing(write, inputs):
    return mean(timed(write, one)[0] for one in inputs)


class Interface(ExitStack):
    """One model on one community. What a feature needs first, such as a fit, is done once and not counted."""

    WITHOUT_MODEL = ("import", "start-up")

    def __init__(self, model, data, threads):
        super().__init__()
        self.model, self.data, self.threads = model, data, threads
        self.scratch = Path(self.enter_context(TemporaryDirectory(dir=data.folder)))
        self.compiled = False  # by the time it is closed: whether any kernel was compiled meanwhile

    def python(self, *arguments):
        """A whole process. Return what it printed."""
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
        self.compiled |= COMPILING in done.stderr
        if done.returncode:
            raise RuntimeError(f"status {done.returncode}: {done.stderr}")
        return done.stdout

    def affinet(self, *arguments):
        return self.python("-m", "affinet", *arguments)

    def fit_folder(self):
        """It stays with the community, so that the command line and the server share one fit."""
        options = "--model", self.model, "--threads", self.threads, "--replace"
        self.affinet("fit", self.data.folder / self.model, *flags(self.data.tables), *options)

    @cached_property
    def folder(self):
        if not (self.data.folder / self.model).exists():
            self.fit_folder()
        return shutil.copytree(self.data.folder / self.model, self.scratch / "data")


class Python(Interface):
    """In memory, in this process."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        compilations = self.enter_context(install_recorder("numba:compile")).buffer
        self.callback(lambda: setattr(self, "compiled", self.compiled or bool(compilations)))

    @cached_property
    def recommender(self):
        return Recommender(self.model, threads=self.threads).fit(**self.data.tables)

    @cached_property
    def snapshot(self):
        self.recommender.save(path := self.data.folder / f"{self.model}.snapshot")
        return path

    def fit(self):
        return timed(lambda: self.recommender)[0]

    def update_1(self):
        return writing(self.recommender.update, self.data.singles)

    def update_1000(self):
        return timed(self.recommender.update, self.data.batch)[0]

    def items(self):
        return asking(self.recommender.recommend, self.data.users)

    def people(self):
        return asking(self.recommender.recommend_users, self.data.users)

    def similar(self):
        return asking(self.recommender.similar_items, self.data.items)

    def export(self):
        return asking(partial(export.recommendations, self.recommender), [self.scratch / "all.parquet"] * 3)

    def evaluate(self):
        return timed(evaluate, [self.model], **self.data.tables, cases=CASES, threads=self.threads)[0]

    def import_(self):
        return timed(run_import, "reddit", lambda: self.data.dump, self.scratch / "tables")[0]

    def save(self):
        return median_seconds(self.recommender.save, [self.snapshot] * 3)

    def load(self):
        return median_seconds(partial(Recommender.load, threads=self.threads), [self.snapshot] * 3)

    def delete(self):
        return writing(self.recommender.delete_user, self.data.leavers)

    def start_up(self):
        if not self.model:
            return median_seconds(partial(self.python, "-c"), ["from affinet import Recommender"] * 3)
        return timed(self.python, "-c", FIRST_ANSWER, self.snapshot, self.data.users[0])[0]


class CommandLine(Interface):
    """A whole process for each figure, on a data folder."""

    def _timed(self, *arguments):
        return timed(self.affinet, *arguments)[0]

    def _listing(self, *arguments):
        seconds, printed = timed(self.affinet, *arguments, "--format", "json")
        full(json.loads(printed))
        return seconds

    def _updating(self, table, rows):
        path = self.data.file_of(table, rows)
        return self._timed("update", self.folder, f"--{table}", path, "--threads", self.threads)

    @cached_property
    def _first_answer(self):
        return self._listing("recommend", self.folder, self.data.users[0])

    def fit(self):
        shutil.rmtree(self.data.folder / self.model, ignore_errors=True)
        return timed(self.fit_folder)[0]

    def update_1(self):
        return self._updating("interactions", self.data.singles[0])

    def update_1000(self):
        return self._updating("interactions", self.data.batch)

    def items(self):
        return self._first_answer

    def people(self):
        return self._listing("recommend", self.folder, self.data.users[0], "--users")

    def similar(self):
        return self._listing("similar", self.folder, self.data.items[0])

    def export(self):
        return self._timed("export", self.folder, self.scratch / "all.parquet", "--threads", self.threads)

    def evaluate(self):
        options = "--model", self.model, "--cases", CASES, "--threads", self.threads
        return self._timed("evaluate", *flags(self.data.tables), *options)

    def import_(self):
        return self._timed("import", "reddit", self.data.dump, "--out", self.scratch / "tables")

    def save(self):
        return self._timed("backup", self.folder, self.scratch / "backup")

    def load(self):
        return self._timed("info", self.folder)

    def delete(self):
        return self._updating("actions", [{"action": "delete_user", "target_id": self.data.leavers[0]}])

    def start_up(self):
        return self._first_answer if self.model else median_seconds(self.affinet, ["--help"] * 3)


class HTTP(Interface):
    """One request at a time, on one connection to a real server."""

    WITHOUT_MODEL = ("import",)

    @cached_property
    def _server(self):
        """The seconds until it was ready, and a connection. It is killed, since stopping would retrain."""
        folder = self.folder
        seconds, url = timed(self.enter_context, served(folder, "--threads", self.threads, killed=True))
        log = folder.with_suffix(".log")
        self.callback(lambda: setattr(self, "compiled", self.compiled or COMPILING in log.read_text()))
        connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE)
        self.callback(connection.close)
        return seconds, connection

    def _route(self, method, path, parameter=None):
        """A function that sends its argument, as that parameter or else as the body, and gives the answer."""
        connection, headers = self._server[1], {"Authorization": f"Bearer {KEY}"}

        def send(value=None):
            if parameter:
                connection.request(method, f"{path}?{urlencode({parameter: value})}", None, headers)
            else:
                connection.request(method, path, value and json.dumps(value).encode(), headers)
            body = (answer := connection.getresponse()).read()
            if answer.status >= 300:
                raise RuntimeError(f"status {answer.status}: {body.decode()}")
            return json.loads(body)

        return send

    def round_trip(self):
        return median_seconds(self._route("GET", "/health/live"), [None] * 200)

    def fit(self):
        start, info = self._route("POST", "/v1/admin/retrain"), self._route("GET", "/v1/info")
        started = time.perf_counter()
        start()
        while (job := info()["jobs"]["retrain"])["state"] == "running":
            time.sleep(0.002 + (time.perf_counter() - started) / 50)  # late by a fiftieth at most
        if job["state"] != "done":
            raise RuntimeError(job["error"])
        return time.perf_counter() - started

    def update_1(self):
        return writing(self._route("POST", "/v1/interactions"), self.data.singles)

    def update_1000(self):
        return timed(self._route("POST", "/v1/interactions"), self.data.batch)[0]

    def items(self):
        return asking(self._route("GET", "/v1/recommend/items", "user_id"), self.data.users)

    def people(self):
        return asking(self._route("GET", "/v1/recommend/users", "user_id"), self.data.users)

    def similar(self):
        return asking(self._route("GET", "/v1/similar/items", "item_id"), self.data.items)

    def export(self):
        send, users = self._route("POST", "/v1/recommend/items/many"), self.data.everybody
        parts = [{"user_ids": users[first : first + MANY]} for first in range(0, len(users), MANY)]
        return sum(asking(send, [part]) for part in parts)

    def delete(self):
        return writing(self._route("DELETE", "/v1/users", "user_id"), self.data.leavers)

    def start_up(self):
        return self._server[0]


INTERFACES = {"python": Python, "cli": CommandLine, "http": HTTP}
