"""Mistakes that a user can fix. The command line prints them without a traceback."""


class RecsysError(Exception):
    """The message names the cause and the remedy."""


class SettingsError(RecsysError, ValueError):
    """An option is unknown, out of range or at odds with another."""


class DataError(RecsysError, ValueError):
    """The input is missing, malformed or ambiguous."""


class ModelError(RecsysError):
    """A model cannot be opened or published, or lacks the table asked for."""


class NotFoundError(RecsysError, LookupError):
    """The model has no such item or title."""


class PlatformError(RecsysError):
    """Java, Spark or the machine cannot run the job."""
