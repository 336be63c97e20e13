"""Labels and file names as text: their one normal form, and their form in a spreadsheet."""

import re
import unicodedata
from collections.abc import Iterable

from fewfit.errors import InputError

ENCODING_HINT = "Name the encoding with --encoding, such as cp1250, cp1251, cp932 or gbk."

# Another code page read as a Western one gives runs of accents, or symbols inside words.
_GARBLED = re.compile(
    r"[^\0-\x7f]{3}|[ÂÃ][¡-¿]|[─-▟]|[ƒ†‡ˆ‰‹›˜£¥¦¨¬¯³¹¼¾¿¸¤÷][^\W\d]|[^\W\d][£¥¦¨¬¯¹¼¾¿¸¤÷]"
)
_INVISIBLE = dict.fromkeys([0x200B, 0x2060, 0xFEFF])  # zero-width spaces and a stray BOM
# Leading apostrophes count, so that protecting a cell can always be undone.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r\n])")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?")
_SPLIT_WORDS = {
    "train": "train training trn trainval entrainement entraînement entrenamiento treino 训练",
    "val": "val vld valid validate validation dev validacion validación validacao validação 验证",
    "test": "test tst testing eval evaluation holdout heldout prueba teste 测试",
}
_SPLITS = {word: split for split, words in _SPLIT_WORDS.items() for word in words.split()}
_FILLER = r"(?:\d|set|split|data|images?|imgs?|photos|pics|files|folder|dir|seg|集)*"
_SPLIT = re.compile(f"{_FILLER}({'|'.join(_SPLITS)}){_FILLER}")


def class_name(text: object) -> str:
    """Composed Unicode with single spaces, so that macOS's and Windows' spellings are one."""
    valid = str(text).encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")
    return " ".join(unicodedata.normalize("NFC", valid.translate(_INVISIBLE)).split())


def plain_name(text: str) -> str:
    """Without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())


def words_of(text: str) -> list[str]:
    """The words of `carsTrain2` or `cars_train`, in lower case."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())


def split_name(text: str) -> str | None:
    """`train`, `val` or `test` for a name that says no more, as `Training Set` or `val2017` do."""
    match = _SPLIT.fullmatch(plain_name(text))
    return _SPLITS[match[1]] if match else None


def split_within(text: str) -> str | None:
    """The split that one word of a name stands for, as in `cars_test` or `train-00001`."""
    splits = {_SPLITS[word] for word in words_of(text) if word in _SPLITS}
    return splits.pop() if len(splits) == 1 else split_name(text)


def is_garbled(name: str) -> bool:
    """Whether a name that was read as Western European text cannot be that."""
    return not name.isascii() and bool(_GARBLED.search(name))


def check_spellings(labels: Iterable[str], where: str) -> None:
    """Refuse labels that may be one class typed in two ways."""
    first: dict[str, str] = {}
    clashes = []
    for label in sorted(set(labels)):
        # A set of characters does hold both `a` and `A`.
        key = unicodedata.normalize("NFKC", label if len(label) == 1 else label.casefold())
        key = re.sub(r"^(-?\d+)\.0+$", r"\1", key.replace(" ", ""))
        if first.setdefault(key, label) != label:
            clashes.append(f"{first[key]!r} and {label!r}")
    if clashes:
        raise InputError(
            f"In {where}, some labels differ only in case, spaces or form: {'; '.join(clashes)}. "
            "Spell them alike if they are one class, or give them clearly different names."
        )


def protect(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unprotect(cell: str) -> str:
    """Undo `protect`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
