import errno
import os
from pathlib import Path

import pytest


def files(path):
    found = [path] if path.is_file() else path.rglob("*")
    return {file: file.read_bytes() for file in found if file.is_file()}


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
@pytest.mark.parametrize(
    "command",
    [
        "fit photos",
        "predict model photos",
        "export model",
        "compare photos --backbone model/encoder-0",
    ],
)
def test_a_full_disk_or_ctrl_c_leaves_the_earlier_output_and_a_rerun_works(
    cli, model, photos, make_photos, monkeypatch, command, fault
):
    def fail(_):
        raise fault

    words = [*command.split(), "-o", "out"]
    assert cli(*words).status == 0
    before = files(Path("out"))
    make_photos(photos, 1, seed=7)
    with monkeypatch.context() as full:
        full.setattr(os, "fsync", fail)
        assert cli(*words).status == (1 if isinstance(fault, OSError) else 130)
    assert files(Path("out")) == before
    assert not list(Path().rglob(".*partial*"))
    assert cli(*words).status == 0
