"""What the user may say about how data is to be read."""

from dataclasses import dataclass

from fewfit.errors import InputError

NO_GROUPS = "none"


@dataclass(frozen=True)
class ReadingOptions:
    """None leaves a choice to the reader. `group_column="none"` takes no groups."""

    label_column: str | None = None
    path_column: str | None = None
    group_column: str | None = None
    encoding: str | None = None  # of tables, and of names in a zip that are not Unicode

    def __post_init__(self) -> None:
        try:
            "a".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, ValueError) as error:
            raise InputError(
                f"Unknown encoding {self.encoding!r}. Give one such as utf-8, cp1251 or gbk."
            ) from error

    @property
    def names_columns(self) -> bool:
        groups = self.group_column not in (None, NO_GROUPS)
        return bool(self.label_column or self.path_column or groups)


AS_FOUND = ReadingOptions()
