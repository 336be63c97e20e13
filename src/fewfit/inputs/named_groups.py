"""Groups that the names of folders and files give, as in `tumour/patient07/3.png`."""

import hashlib
import os
import re
from collections import defaultdict
from functools import lru_cache

from fewfit.images.boxes import photo_of
from fewfit.images.sources import source_name
from fewfit.inputs.listing import Example
from fewfit.inputs.vocabulary import is_group_column, is_storage
from fewfit.progress import log

_NUMBERED = re.compile(r"([a-z]+(?:[ _-]id)?)[ _-]?(\d+)", re.IGNORECASE)


def with_named_groups(examples: list[Example]) -> list[Example]:
    """Numbers may start again in the test folder or another, so a name holds only in its own."""
    if any(each.group for each in examples):
        return examples
    examples, shown = list(examples), set()
    for is_test in (False, True):
        named = {
            at: name
            for at, each in enumerate(examples)
            if (each.split == "test") == is_test and (name := source_name(photo_of(each.source)))
        }
        start = os.path.commonprefix(list(named.values())).rfind(os.sep) + 1  # noqa: RUF071
        found = {at: group for at, name in named.items() if (group := group_in(name[start:]))}
        by_class: dict[str, list[str]] = defaultdict(list)
        for at, name in named.items():
            by_class[examples[at].label].append(found.get(at, name))
        # A class that is one patient throughout is that patient, or has no other to hold out.
        divided = {label for label, groups in by_class.items() if len(set(groups)) > 1}
        if any(len(set(by_class[label])) < len(by_class[label]) for label in divided):
            for at, group in found.items():
                if examples[at].label in divided:
                    shown.add(group)
                    examples[at] = examples[at]._replace(group=_within(named[at][:start], group))
    if shown:
        log.info(
            "Taking names such as %s as groups, %d in all. If they are not, pass "
            "--group-column none.",
            min(shown),
            len(shown),
        )
    return examples


def group_in(path: str) -> str | None:
    """The first name in a path that starts as `patient07` or `video_3` does."""
    matches = filter(None, map(_NUMBERED.match, path.split(os.sep)))  # noqa: PTH206
    return next((match[0].lower() for match in matches if _is_group_word(match[1])), None)


@lru_cache(1000)
def _is_group_word(word: str) -> bool:
    return (is_group_column(word) or is_group_column(f"{word}_id")) and not is_storage(word)


@lru_cache(1000)
def _within(folder: str, group: str) -> str:
    """Models store it, so it is a hash."""
    path = os.fsencode(f"{os.path.abspath(folder)}/{group}")  # noqa: PTH100
    return f"named-{hashlib.sha256(path).hexdigest()[:16]}"
