import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from fewfit.errors import InputError
from fewfit.files import check_output, contents, locked, replacing_file, replacing_folder


def mode(path):
    return path.stat().st_mode & 0o777


def test_a_file_keeps_its_permissions_and_is_never_more_open_meanwhile(tmp_path):
    (path := tmp_path / "a").touch(0o640)
    os.utime(path, (0, 0))
    with replacing_file(path) as staged:
        staged.write_text("new")
        assert mode(staged) == 0o600
    assert (mode(path), path.read_text(), path.stat().st_mtime > 0) == (0o640, "new", True)


def test_a_folder_and_its_files_keep_their_permissions(tmp_path):
    (folder := tmp_path / "model").mkdir(0o750)
    (folder / "private").touch(0o600)
    (folder / "open").touch(0o644)
    with replacing_folder(folder) as staged:
        assert mode(staged) == 0o750
        for name in ("private", "open", "new"):
            (staged / name).touch()
    modes = [mode(folder / name) for name in (".", "private", "open", "new")]
    assert modes == [0o750, 0o600, 0o644, 0o600]
    assert os.listdir(tmp_path) == ["model"]  # noqa: PTH208


def test_litter_is_no_content(tmp_path):
    for name in (".DS_Store", "._model.json", "THUMBS.DB", "desktop.ini", "@eaDir/a/b.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("x")
    check_output(tmp_path, lambda _: False, "model")
    (tmp_path / ".notes").write_text("mine")
    assert contents(tmp_path) == [".notes"]
    with pytest.raises(InputError, match="left as it is"):
        check_output(tmp_path, lambda _: False, "model")


def test_another_machines_staging_folder_is_left_until_it_is_old(tmp_path, monkeypatch):
    def write_from(host):
        monkeypatch.setattr("platform.node", lambda: host)
        with replacing_folder(tmp_path / "out"):
            pass

    monkeypatch.setattr("platform.node", lambda: "first")
    monkeypatch.setattr("psutil.pid_exists", lambda _: False)
    for host, is_old, is_kept in (("other", False, True), ("other", True, False), ("first", 0, 0)):
        monkeypatch.setattr("platform.node", lambda: "first")
        with pytest.raises(KeyboardInterrupt), replacing_folder(tmp_path / "out") as staged:
            if is_old:
                os.utime(staged, (0, 0))
            write_from(host)
            assert staged.exists() == is_kept
            raise KeyboardInterrupt


def test_changes_under_the_lock_from_threads_and_processes_are_all_kept(tmp_path):
    program = """
import sys
from pathlib import Path
from fewfit.files import locked, replacing_folder
folder = Path(sys.argv[1])
for _ in range(10):
    with locked(folder):
        count = int((folder / "count").read_text())
        with replacing_folder(folder) as staged:
            (staged / "count").write_text(str(count + 1))
"""
    (folder := tmp_path / "model").mkdir()
    (folder / "count").write_text("0")
    jobs = [subprocess.Popen([sys.executable, "-c", program, folder]) for _ in range(2)]

    def add():
        for _ in range(10):
            with locked(Path(folder)):
                (folder / "count").write_text(str(int((folder / "count").read_text()) + 1))

    threads = [threading.Thread(target=add) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [job.wait() for job in jobs] == [0, 0]
    assert (folder / "count").read_text() == "40"
    assert list(tmp_path.iterdir()) == [folder]


def test_what_a_new_folder_links_to_is_not_touched(tmp_path):
    (photo := tmp_path / "photo").touch(0o444)
    (folder := tmp_path / "sorted").mkdir()
    (folder / "labels.csv").touch(0o600)
    with replacing_folder(folder) as staged:
        (staged / "soft").symlink_to(photo)
        (staged / "hard").hardlink_to(photo)
    assert mode(photo) == 0o444
