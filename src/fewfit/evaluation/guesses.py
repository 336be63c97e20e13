"""Labels that a model gave. They may be learnt from, but are never scored as truth."""

from collections.abc import Mapping

# By path: True where a label is still as `predict` wrote it, None where the table cannot tell.
Guesses = Mapping[str, bool | None]

HOW_TO_CONFIRM = "In the table, set the status of each row that you have looked at to `checked`."


def is_guess(guesses: Guesses, path: str, label: str, answer: str | None) -> bool:
    """`answer` is the model's, if there is one. A label that differs from it was corrected."""
    mark = guesses.get(path, False)
    return answer in (label, None) if mark is None else mark
