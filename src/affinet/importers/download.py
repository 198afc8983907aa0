"""Fetches a publisher's zip once, and keeps it in the user's cache."""

import hashlib
import io
import zipfile
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from platformdirs import user_cache_path

from affinet.base.errors import InputError
from affinet.base.files import replacing

MAX_BYTES = 64 << 20
_TIMEOUT_SECONDS = 30


def cache_path(url: str) -> Path:
    return user_cache_path("affinet") / f"{hashlib.sha256(url.encode()).hexdigest()[:16]}.zip"


def download(url: str, path: Path) -> None:
    """Nothing is kept unless it is a whole zip, so a failure is never cached."""
    remedy = "download it yourself, and give its path"
    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            content = response.read(MAX_BYTES + 1)
    except (OSError, HTTPException, ValueError) as error:
        raise InputError(f"cannot download {url} ({getattr(error, 'reason', error)}): {remedy}") from None
    if len(content) > MAX_BYTES or not zipfile.is_zipfile(io.BytesIO(content)):
        raise InputError(f"{url} did not send a whole zip of up to {MAX_BYTES >> 20} MiB: {remedy}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make {path.parent} ({error.strerror}): {remedy}") from None
    with replacing(path) as file:
        file.write(content)
