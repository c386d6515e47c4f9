"""Exceptions by kind, and where notes go."""

import logging
import warnings
from typing import NoReturn


class Error(Exception):
    """The base of Sprat's exceptions."""


class CheckFailedError(Error):
    """A check or a budget was not met."""


class UsageError(Error, ValueError):
    """A wrong option, or a path that cannot be read or written."""


class MalformedError(Error):
    """The model or the data is damaged."""


class UnsupportedError(Error):
    """The input is valid, but Sprat cannot take it."""


class InternalError(Error):
    """A bug in Sprat."""


def raise_error(exit_code: int, message: str) -> NoReturn:
    kinds = {1: CheckFailedError, 2: UsageError, 3: MalformedError, 4: UnsupportedError}
    raise kinds.get(exit_code, InternalError)(message)


def show_note(is_warning: bool, text: str) -> None:
    if is_warning:
        warnings.warn(text, stacklevel=4)
    else:
        logging.getLogger("sprat").info(text)
