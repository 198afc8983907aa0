"""From a data folder to an engine: the snapshot if it fits, and then the rest of the log."""

import logging
from collections.abc import Iterator

from affinet.base.errors import NewerFormatError, StoreError
from affinet.base.work import progress
from affinet.engine import Engine
from affinet.settings import Settings
from affinet.store import snapshot
from affinet.store.entries import Entry
from affinet.store.folder import Folder
from affinet.store.log import Log

logger = logging.getLogger("affinet")

_REPLAYED = 100  # with no snapshot, a log of more entries than this is learned as one history


def recover(folder: Folder, settings: Settings, threads: int) -> tuple[Engine, int]:
    """Return the engine, and the sequence number of the snapshot that it started from, or 0."""
    engine, log = _restored(folder, settings, threads) or Engine(settings, threads), folder.log
    saved = engine.sequence
    if not saved and log.last - log.first >= _REPLAYED:
        engine.train(_entries(log, saved))
    else:
        for entry in _entries(log, saved):
            engine.apply(entry)
    if folder.writing and not saved:
        folder.drop_snapshot()  # it may hold what a compaction has erased, or come to look as if it fitted
    return engine, saved


def _restored(folder: Folder, settings: Settings, threads: int) -> Engine | None:
    if not folder.snapshot.exists():
        return None
    try:
        with snapshot.read(folder.snapshot) as saved:
            if saved.about["log"] != folder.log.edition or Settings.of(saved.about["settings"]) != settings:
                return None
            saved.restore(engine := Engine(settings, threads))
        # Beside a writer, it may just be newer than this reader's view of the log.
        if folder.writing and engine.sequence > folder.log.last:
            raise StoreError(f"{folder.snapshot} holds batches that the log lacks")
    except NewerFormatError:
        raise
    except StoreError as error:
        logger.warning("%s. Rebuilding from the log.", error)
        return None
    return engine


def _entries(log: Log, after: int) -> Iterator[Entry]:
    start = max(after, log.first - 1)
    with progress("Replaying", log.last - start) as report:
        for entry in log.entries(after):
            yield entry
            report(entry.sequence - start)
