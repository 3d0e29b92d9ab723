"""The error that the command prints without a traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Input that cannot be used. The message names the cause."""


def listed(items: Iterable[object], most: int = 8) -> str:
    names = [repr(str(item)) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def unknown(what: str, given: object, choices: Iterable[str]) -> InputError:
    """An error for a name that is not among `choices`, with the nearest one."""
    folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(given).casefold(), folded, n=1)
    hint = f"Did you mean {folded[nearest[0]]!r}?" if nearest else f"Choose from {listed(folded.values())}."
    return InputError(f"Unknown {what} {str(given)!r}. {hint}")
