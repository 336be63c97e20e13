import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from fewfit.features.cache import FILE, FeatureCache
from fewfit.files import feature_cache_folder

ROW = np.arange(2500, dtype=np.float32)


@pytest.fixture
def cache():
    with closing(FeatureCache()) as cache:
        yield cache


def job(keys):
    """The keys that it found. The others it puts."""
    with closing(FeatureCache()) as cache:
        return [key for key in keys if cache.get(str(key)) is not None or cache.put(str(key), ROW)]


def test_the_oldest_entries_go_when_it_is_full(monkeypatch):
    monkeypatch.setenv("FEWFIT_CACHE_MB", "0.3")
    for start in range(0, 100, 10):
        job(range(start, start + 10))
    assert job([99, 89, 0]) == [99, 89]
    assert (feature_cache_folder() / FILE).stat().st_size < 0.35e6


def test_a_job_that_is_larger_than_the_cache_keeps_its_start_for_every_rerun(monkeypatch):
    monkeypatch.setenv("FEWFIT_CACHE_MB", "0.3")
    assert job(range(100)) == []
    for _ in range(2):
        assert job(range(100))[:20] == list(range(20))
    assert (feature_cache_folder() / FILE).stat().st_size < 0.35e6


def test_a_damaged_entry_is_a_miss(cache):
    cache.put("key", ROW)
    with closing(sqlite3.connect(feature_cache_folder() / FILE)) as database, database:
        database.execute("UPDATE features SET data = zeroblob(10000)")
    assert cache.get("key") is None


def test_a_damaged_file_is_started_afresh(cache):
    (feature_cache_folder() / FILE).write_bytes(b"rubbish" * 1000)
    assert cache.get("key") is None
    cache.put("key", ROW)
    np.testing.assert_array_equal(cache.get("key"), ROW)


def test_a_cache_that_cannot_be_made_only_misses(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("FEWFIT_CACHE", str(tmp_path / "file/cache"))
    cache = FeatureCache()
    cache.put("key", ROW)
    assert cache.get("key") is None


def test_two_processes_can_fill_it_at_once(cache):
    program = (
        "import sys, numpy; from fewfit.features.cache import FeatureCache\n"
        "cache = FeatureCache()\n"
        "for n in range(300): cache.put(sys.argv[1] + str(n), numpy.full(500, n))"
    )
    writers = [subprocess.Popen([sys.executable, "-c", program, name]) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    found = {(name, n): cache.get(f"{name}{n}") for name in "ab" for n in range(300)}
    assert all((row == n).all() for (_, n), row in found.items() if row is not None)
    assert sum(row is None for row in found.values()) <= 2  # one may lose the race to create it
