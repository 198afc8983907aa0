"""From a data folder to an engine: the snapshot if it fits, and then the rest of the log."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from affinet.base.errors import InputError, NewerFormatError, StoreError
from affinet.base.work import progress
from affinet.engine import Engine
from affinet.settings import Settings
from affinet.store import snapshot
from affinet.store.entries import Entry
from affinet.store.folder import SNAPSHOT, Folder
from affinet.store.log import Basis, Log

logger = logging.getLogger("affinet")

_REPLAYED = 100  # more entries than this are learned as one history, or skipped by a newer snapshot


class Recovered(NamedTuple):
    engine: Engine
    basis: Basis
    saved: int  # the sequence number of the snapshot that it started from, or 0


def recover(folder: Folder, threads: int, settings: Settings | None = None) -> Recovered:
    """By default, under the log's settings."""
    if folder.writing and folder.log.shared and not folder.log.offered(folder.log.head().basis):
        with folder.log.rewriting():  # whoever has just rewritten the log is about to offer a snapshot
            pass
    with folder.log.frozen() as log:
        head = log.head()
        settings = settings or Settings.of(head.basis.settings or {})
        if not (engine := _newest(folder, log, settings, threads)):
            engine = Engine(settings, threads)
            engine.graph.nodes.secret = head.basis.secret or engine.graph.nodes.secret
        saved = engine.sequence
        if not saved and head.last - head.first >= _REPLAYED:
            engine.train(_entries(log, saved))
        else:
            for entry in _entries(log, saved):
                engine.apply([entry])
    if folder.writing and not saved:
        folder.drop_snapshot()  # it may hold what a compaction has erased, or come to look as if it fitted
    return Recovered(engine, head.basis, saved)


def reopen(folder: Folder, threads: int, given: Settings, named: list[str], reconfigure: bool) -> Recovered:
    """The `named` settings replace the log's. If replicas share it, that takes `reconfigure`."""
    log, asked = folder.log, given.to_json()
    stored = log.settle(asked, overrule=False) if log.shared else log.settings
    wanted = Settings.of(stored | {name: asked[name] for name in named} if stored else asked)
    changed = not stored or wanted != Settings.of(stored)
    if changed and log.shared and not reconfigure:
        differences = "; ".join(_differences(Settings.of(stored).to_json(), wanted.to_json()))
        raise InputError(
            f"the replicas of {log.name} have other settings ({differences}): "
            "leave the settings out, or change them for every replica with --reconfigure"
        )
    found = recover(folder, threads, wanted)
    if changed:
        stored = log.settle(wanted.to_json(), overrule=True)
    return found._replace(basis=found.basis._replace(settings=stored))


def _differences(theirs: Mapping[str, Any], ours: Mapping[str, Any]) -> Iterator[str]:
    for name, value in theirs.items():
        if name == "model" and value["name"] == ours[name]["name"]:
            yield from _differences(value, ours[name])
        elif name == "model":
            yield f"model is {value['name']}, not {ours[name]['name']}"
        elif value != ours[name]:
            yield f"{name} is {value}, not {ours[name]}"


def _newest(folder: Folder, log: Log, settings: Settings, threads: int) -> Engine | None:
    """From the folder's snapshot, unless the one that replicas share is well ahead of it."""
    engine = _restored(folder.snapshot, log, settings, threads, folder.writing)
    if log.offered(log.head().basis) <= (engine.sequence + _REPLAYED if engine else 0):
        return engine
    del engine
    with ExitStack() as scratch:
        home = folder.path if folder.writing else Path(scratch.enter_context(TemporaryDirectory()))
        log.fetch(home / SNAPSHOT)
        return _restored(home / SNAPSHOT, log, settings, threads, folder.writing)


def _restored(path: Path, log: Log, settings: Settings, threads: int, writing: bool) -> Engine | None:
    if not path.exists():
        return None
    try:
        with snapshot.read(path) as saved:
            if saved.about["log"] != log.edition or Settings.of(saved.about["settings"]) != settings:
                return None
            engine = Engine.restored(saved, threads)
        # Beside a writer, it may just be newer than this reader's view of the log.
        if writing and engine.sequence > log.last:
            raise StoreError(f"{path} holds batches that the log lacks")
    except NewerFormatError:
        raise
    except StoreError as error:
        logger.warning("%s. Rebuilding from the log.", error)
        return None
    return engine


def _entries(log: Log, after: int) -> Iterator[Entry]:
    head = log.head()
    start = max(after, head.first - 1)
    with progress("Replaying", head.last - start) as report:
        for entry in log.entries(after):
            yield entry
            report(entry.sequence - start)
