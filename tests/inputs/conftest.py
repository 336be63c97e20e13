from pathlib import Path

import pytest

from fewfit.images.sources import source_name
from fewfit.inputs.labelled import read_labelled
from fewfit.inputs.options import ReadingOptions


@pytest.fixture
def here(tmp_path, monkeypatch, make_files):
    """Work in an empty folder. Make images by name, and text files from a dictionary."""
    monkeypatch.chdir(tmp_path)

    def make(images="", texts=None):
        make_files(tmp_path, *images.split())
        for name, text in (texts or {}).items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text, encoding="utf-8")

    return make


class Read:
    """What was read, as text: `name=label` for each image of a split."""

    def __init__(self, *arguments, **options):
        self.data = read_labelled(*arguments, options=ReadingOptions(**options))
        self.train, self.val, self.test = (
            " ".join(
                f"{source_name(source)}={label}"
                for source, label in zip(part.sources, part.labels, strict=True)
            )
            if part
            else ""
            for part in (self.data.train, self.data.val, self.data.test)
        )
        self.labels, self.groups = self.data.train.labels, self.data.train.groups
        self.left = {each.path: each.reason for each in self.data.skipped}


@pytest.fixture(scope="session")
def read():
    return Read
