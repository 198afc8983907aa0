"""`affinet serve`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from affinet.cli import options

Host = Annotated[str, Option(metavar="H", help="The address to listen on. 0.0.0.0 is every interface.")]
Port = Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes a free one.")]
Seed = Annotated[int | None, Option(metavar="N", help="By default, the folder's.")]
SnapshotAfter = Annotated[
    float | None,
    Option(metavar="SECONDS", min=0, help="Take a snapshot once a restart would replay so long, per GB."),
]
PurgeAfter = Annotated[
    float | None, Option(metavar="SECONDS", min=0, help="Compact the folder so long after a deletion.")
]
AccessLog = Annotated[bool, Option("--access-log", help="Log every request, not only the refused ones.")]
Log = Annotated[
    str | None,
    Option(
        "--log", metavar="URL", envvar="AFFINET_LOG", help="Share a log in PostgreSQL with other replicas."
    ),
]
Reconfigure = Annotated[bool, Option("--reconfigure", help="Give every replica the settings named here.")]
Brokers = Annotated[str | None, Option("--kafka", metavar="BROKERS", help="Consume rows from HOST:PORT,...")]
Topics = Annotated[list[str] | None, Option("--topic", metavar="T", help="A topic to consume. Repeatable.")]
Group = Annotated[
    str | None, Option(metavar="NAME", help="The consumer group. By default, one for each log.")
]
KafkaConfig = Annotated[
    Path | None,
    Option(metavar="FILE", help="librdkafka's settings as NAME=VALUE lines, say for TLS or SASL."),
]


def serve(
    context: Context,
    folder: options.Folder,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    model: options.Model = None,
    assignments: options.Assignments = None,
    seed: Seed = None,
    threads: options.Threads = None,
    snapshot_after: SnapshotAfter = None,
    purge_after: PurgeAfter = None,
    access_log: AccessLog = False,
    log: Log = None,
    reconfigure: Reconfigure = False,
    brokers: Brokers = None,
    topics: Topics = None,
    group: Group = None,
    kafka_config: KafkaConfig = None,
) -> None:
    """Serve a data folder over HTTP, and make it if need be.

    The key is AFFINET_API_KEY, or else the one in DIR/api.key, which is made at first start.
    AFFINET_READ_KEY is a second key that only reads. Settings that are left out stay as the folder has them.
    """
    if (brokers is None) != (topics is None) or (brokers is None and (group or kafka_config)):
        context.fail("Consuming from Kafka needs both --kafka and --topic.")
    from affinet import server
    from affinet.cli.folders import refuse_tables
    from affinet.server.kafka import read_options
    from affinet.upkeep import Upkeep

    refuse_tables(folder)
    kafka = None
    if topics:
        kafka = server.Kafka(brokers or "", topics, group, read_options(kafka_config) if kafka_config else {})
    times: dict[str, Any] = {"snapshot_after": snapshot_after, "purge_after": purge_after}
    upkeep = Upkeep(**{name: seconds for name, seconds in times.items() if seconds is not None})
    changes = _changes(folder, log, model, assignments or [])
    if seed is not None:
        changes["seed"] = seed
    changes |= {"threads": threads, "upkeep": upkeep, "log": log, "reconfigure": reconfigure}
    server.serve(folder, host, port, access_log=access_log, kafka=kafka, **changes)


def _changes(folder: Path, log: str | None, model: str | None, assignments: list[str]) -> dict[str, Any]:
    """The settings that the options name, with the rest of the model's as the folder has them."""
    from affinet.cli.assignments import SHARED, arguments, name_in
    from affinet.store.folder import stored_settings

    if model is None and not assignments:
        return {}
    kept = (stored_settings(folder, log) or {}).get("model", {})
    asked = arguments(model or kept.get("name"), assignments)
    if asked["model"]["name"] == kept.get("name"):
        asked["model"] = kept | asked["model"]
    named = map(name_in, assignments)
    return dict.fromkeys(name for name in named if name in SHARED) | asked  # so that `none` clears one
