"""The errors that are the user's to mend."""


class InputError(Exception):
    """The user's files, settings or arguments are at fault. The message names the cause and the next step."""


class Busy(InputError):
    """Another run holds the project."""
