"""The exceptions that callers catch."""


class InputError(ValueError):
    """A table, argument or setting is wrong. The call that raised it changed nothing."""


class StoreError(InputError):
    """A snapshot or data folder cannot be used: it is missing, damaged, locked or too new."""


class DiskFullError(StoreError):
    """There is no room to write. Nothing changed, and the same call works once there is room."""


class NewerFormatError(StoreError):
    """A later affinet wrote the file, so this one neither reads nor replaces it."""
