"""What an analysis gives, and the checks on where it and a table of episodes are written."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fewfit.files import check_output, check_outside, contents, replacing_folder
from fewfit.inputs.outputs import output_kind
from fewfit.report.episode_tables import is_long_table
from fewfit.report.figures import Chart, PictureGrid
from fewfit.report.tables import SUFFIXES, Table, style_of

FORMAT = 1
_RECORD_FILE, _FIGURE_FILE = "analysis.json", "figure.png"
_TABLE_FILES = {style: f"table{suffix}" for style, suffix in SUFFIXES.items()}


@dataclass(frozen=True)
class Analysis:
    name: str
    table: Table
    record: dict[str, Any]
    figure: Chart | PictureGrid | None = None

    def as_json(self) -> dict[str, Any]:
        return {"analysis": self.name, **self.record}

    def save(self, folder: str | Path) -> None:
        """Write the record, the table in each format, and the figure if there is one."""
        check_analysis_output(Path(folder))
        with replacing_folder(Path(folder)) as staged:
            record = json.dumps({"format": FORMAT, **self.as_json()}, indent=2)
            (staged / _RECORD_FILE).write_text(record, encoding="utf-8")
            for style, name in _TABLE_FILES.items():
                self.table.write(staged / name, style)
            if self.figure:
                self.figure.save(staged / _FIGURE_FILE)


def check_analysis_output(folder: Path, data: Path | None = None) -> None:
    """An earlier analysis is replaced only if nothing else has been put in its folder."""
    ours = {_RECORD_FILE, _FIGURE_FILE, *_TABLE_FILES.values()}

    def is_ours(path: Path) -> bool:
        return output_kind(path) == "folder of results" and set(contents(path)) <= ours

    check_outside(folder, *filter(None, [data]))
    check_output(folder, is_ours, "folder of results")


def check_table_output(path: Path, data: Path) -> None:
    """Refuse a file of no known format, or one that is not an earlier table of episodes."""

    def is_ours(earlier: Path) -> bool:
        return earlier.is_file() and is_long_table(earlier.read_text("utf-8", "replace"))

    style_of(path)
    check_outside(path, *filter(None, [data]))
    check_output(path, is_ours, "table")
