"""Errors that are reported to the user as one line, without a traceback."""

from pathlib import Path


class UserError(Exception):
    """A failure whose message names its cause. `nightly` exits with `exit_code`."""

    exit_code = 1


class InputError(UserError):
    """An invalid catalogue, rule file, setting or argument."""

    exit_code = 2


class SafetyStop(UserError):
    """The run was refused because it could lose data. Nothing was changed."""

    exit_code = 3


class TooManyFailures(UserError):
    """The run finished and stored its rows, but too many images failed."""

    exit_code = 4


def get_file_error_code(error: Exception) -> str:
    codes: dict[type, str] = {FileNotFoundError: "not_found", PermissionError: "access_denied"}
    return codes.get(type(error), "fetch_failed")


def make_encoding_error(location: object) -> InputError:
    return InputError(f"{location}: not UTF-8 text; save it as UTF-8 (in Excel, as CSV UTF-8)")


def read_utf8(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeError as error:
        raise make_encoding_error(path) from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
