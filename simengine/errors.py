"""Every error that a user can mend. Each message names the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class SimengineError(Exception):
    """The root of all errors that the command line prints without a traceback."""


class StudyError(SimengineError):
    """The study asks for something that cannot be run."""


class DataError(SimengineError):
    """A data file is missing, damaged or ambiguous."""


class LogError(SimengineError):
    """The log cannot be opened, read or written."""


class ModelError(SimengineError):
    """The model cannot go on answering. The study stops, and can be resumed."""


class RunError(SimengineError):
    """One run cannot go on. It ends incomplete, and the others continue."""


class PluginError(SimengineError):
    """A scenario, reader or model written by the user raised an error."""


class InvalidReply(SimengineError):
    """Raised by a scenario to reject a reply. The message goes to the model as the repair."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The remedy for a name that is not among the known ones."""
    names = list(known)
    if close := get_close_matches(word.lower(), names, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(names)}."
