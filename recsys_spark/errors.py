"""Mistakes that a user can fix. The command line prints them without a traceback."""


class RecsysError(Exception):
    """The message names the cause and the remedy."""


class SettingsError(RecsysError, ValueError):
    """An option is unknown, out of range or at odds with another."""


class DataError(RecsysError, ValueError):
    """The input is missing, malformed or ambiguous."""


class ModelError(RecsysError):
    """A model cannot be opened or published, or lacks the table asked for."""


class ConflictError(ModelError):
    """Another job changed the model in a way that this job's result does not fit."""


class NotFoundError(RecsysError, LookupError):
    """The model has no such item or title."""


class PlatformError(RecsysError):
    """Java, Spark or the machine cannot run the job."""


class Terminated(KeyboardInterrupt):
    """SIGTERM. As an interrupt, it also makes Py4J drop a call that is waiting for the JVM."""


def interrupt_behind(error: BaseException | None) -> KeyboardInterrupt | None:
    """Py4J may fail while it handles an interrupt, and then raises an error of its own."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error
