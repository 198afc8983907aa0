"""Libraries that only an extra installs."""

from importlib import import_module
from typing import Any

from affinet.base.errors import InputError


def needing(extra: str, user: str, module: str) -> Any:
    """Import a module, or say how to get it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(f'{user} needs an extra: pip install "affinet[{extra}]" ({error})') from error
