"""Where a PostgreSQL log is, kept apart from the password."""

import re
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import quote, urlencode

from affinet.base.errors import InputError
from affinet.base.extras import needing

_SECRET = re.compile("password|secret|_key$")
_MALFORMED = "the log's URL must look like postgresql://USER:PASSWORD@HOST/DATABASE, with %40 for @ and so on"


@dataclass(frozen=True)
class Address:
    options: dict[str, str] = field(repr=False)  # libpq's

    @classmethod
    def of(cls, url: str) -> Self:
        """No error quotes the URL: a password with a bare @ or / spills into other parts."""
        psycopg, options = driver(), None
        if url.startswith(("postgresql://", "postgres://")):
            try:
                options = psycopg.conninfo.conninfo_to_dict(url)
            except (psycopg.Error, ValueError):
                options = None
        if options is None or any("@" in options.get(part, "") for part in ("host", "port", "dbname")):
            raise InputError(_MALFORMED)
        if not re.fullmatch(r"[\d,]*", options.get("port", "")):
            raise InputError(_MALFORMED)
        return cls(options)

    def __str__(self) -> str:
        """For messages."""
        user, host, port, name = (self.options.get(part, "") for part in ("user", "host", "port", "dbname"))
        return f"postgresql://{user}{user and '@'}{host}{port and ':'}{port}/{name}"

    def public(self) -> str:
        """A URL with every option but the secret ones."""
        options = {name: value for name, value in self.options.items() if not _SECRET.search(name)}
        return f"postgresql://?{urlencode(options, quote_via=quote)}"


def driver() -> Any:
    return needing("postgres", "a log in PostgreSQL", "psycopg")
