"""The keys: where they come from, and what each may do."""

import hmac
import os
import secrets
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Self

from affinet.base.errors import InputError, StoreError
from affinet.base.files import replacing

KEY_FILE = "api.key"


class Access(IntEnum):
    PUBLIC = 0
    READ = 1
    FULL = 2


@dataclass(frozen=True)
class Keys:
    """An empty key is no key: it matches nothing."""

    full: str = field(default="", repr=False)
    read: str = field(default="", repr=False)
    file: Path | None = None  # that holds the full key

    def __post_init__(self) -> None:
        for name, key in (("the API key", self.full), ("the read key", self.read)):
            if not (key.isascii() and key.isprintable()):
                raise InputError(f"{self.file or name} must be printable ASCII, since it travels in a header")
        if self.read and self.read == self.full:
            raise InputError("AFFINET_READ_KEY is the same as the API key, so it could write: choose another")

    @classmethod
    def from_environment(cls) -> Self:
        full, read = (os.environ.get(name, "").strip() for name in ("AFFINET_API_KEY", "AFFINET_READ_KEY"))
        return cls(full, read)

    def completed(self, folder: Path | None) -> Self:
        """With a full key: the one given, else the folder's, else a new one, which the folder keeps."""
        if self.full:
            return self
        if folder is None:
            return type(self)(secrets.token_urlsafe(32), self.read)
        return type(self)(_kept_key(folder / KEY_FILE), self.read, folder / KEY_FILE)

    def access(self, authorization: bytes) -> Access:
        """What an Authorization header allows."""
        scheme, _, token = authorization.partition(b" ")
        if scheme.lower() != b"bearer" or not (token := token.strip()):
            return Access.PUBLIC
        full, read = (hmac.compare_digest(token, key.encode()) for key in (self.full, self.read))
        return Access.FULL if full else Access.READ if read else Access.PUBLIC


def _kept_key(path: Path) -> str:
    try:
        if path.exists() and (key := path.read_text(errors="replace").strip()):
            if path.stat().st_mode & 0o077:  # say, after a copy
                path.chmod(0o600)
            return key
    except OSError as error:
        raise StoreError(f"cannot use {path}: {error.strerror}") from error
    key = secrets.token_urlsafe(32)
    with replacing(path, private=True, failure=StoreError) as file:
        file.write(f"{key}\n".encode())
    return key
