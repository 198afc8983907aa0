"""The exceptions that callers catch."""


class InputError(ValueError):
    """A table, argument or setting is wrong. The call that raised it changed nothing."""


class StoreError(InputError):
    """A snapshot or data folder cannot be used: it is missing, damaged, locked or too new."""
