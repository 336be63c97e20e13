"""How reading labels grows with their number, and how fast input past a limit is refused.

    python benchmarks/reading.py SCRATCH_FOLDER

Each job runs in a process of its own, capped at 2 GB. Seconds are CPU time, without the imports.
"""

import io
import os
import random
import resource
import subprocess
import sys
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

_CAP_BYTES = 2 * 1024**3


def measure(data: str) -> None:
    """List the data; from Parquet, also fetch every image, in a random order."""
    from fewfit.errors import InputError
    from fewfit.images.sources import content_hash
    from fewfit.inputs.labelled import read_labelled

    resource.setrlimit(resource.RLIMIT_DATA, (_CAP_BYTES, _CAP_BYTES))
    start = time.process_time()
    try:
        sources = read_labelled(data).train.sources
        if data.endswith(".parquet"):
            for source in random.Random(0).sample(sources, len(sources)):
                content_hash(source)
        result = f"{len(sources):,} images"
    except InputError as error:
        result = f"refused: {str(error).removeprefix(data).strip()[:60]}"
    seconds = time.process_time() - start
    # ru_maxrss would start from the parent's.
    status = Path("/proc/self/status").read_text()
    peak = int(status.partition("VmHWM:")[2].split()[0]) / 1024
    print(f"{Path(data).name:22} {seconds:5.2f} s {peak:5.0f} MB  {result}", flush=True)


def tables(folder: Path) -> Iterator[Path]:
    (folder / "images").mkdir()
    for number in range(100_000):
        (folder / f"images/{number}.jpg").touch()
    for count in (25_000, 100_000):
        rows = (f"images/{n}.jpg,{n % 50},{n // 7}\n" for n in range(count))
        (table := folder / f"{count}-rows.csv").write_text("path,label,patient\n" + "".join(rows))
        yield table


def parquet_files(folder: Path) -> Iterator[Path]:
    """One row group each, as pandas writes them."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    noise = np.random.default_rng(0).integers(0, 256, (224, 224, 3), np.uint8)
    Image.fromarray(noise).save(jpeg := io.BytesIO(), "JPEG")
    for count in (5_000, 20_000):
        images = [{"bytes": jpeg.getvalue() + str(n).encode(), "path": ""} for n in range(count)]
        table = pa.table({"image": images, "label": [n % 50 for n in range(count)]})
        pq.write_table(table, file := folder / f"{count}-images.parquet")
        print(f"({file.stat().st_size / 1e6:.0f} MB)", flush=True)
        yield file
        file.unlink()
    pq.write_table(pa.table({"path": pa.repeat("a.jpg", 2_000_001)}), folder / "rows.parquet")
    yield folder / "rows.parquet"


def past_the_limits(folder: Path) -> Iterator[Path]:
    import openpyxl

    with open(folder / "bytes.csv", "wb") as file:
        file.truncate(200_000_001)
    (folder / "rows.csv").write_text("a.jpg,b\n" * 20_000_000)
    (folder / "columns.csv").write_text("a.jpg" + ",b" * 10_000_000)
    (folder / "nested.json").write_text('["a.jpg",' * 1_000_000)
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    (folder / "entities.xml").write_text(
        f'<!DOCTYPE a [<!ENTITY e0 "a.jpg">{entities}]><a>&e10;</a>'
    )
    book = openpyxl.Workbook()
    for line in range(1, 2001):
        book.active[f"A{line}"], book.active[f"XFD{line}"] = "a.jpg", "b"
    book.save(folder / "columns.xlsx")
    with zipfile.ZipFile(folder / "unpacked.xlsx", "w", zipfile.ZIP_DEFLATED, True, 1) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(200_000_001))
    with zipfile.ZipFile(folder / "deep.zip", "w") as archive:
        archive.writestr("d/" * 1200 + "a.jpg", b"")
    with zipfile.ZipFile(folder / "unpacked.zip", "w") as archive:
        archive.writestr("a/a.jpg", b"")
        archive.infolist()[0].file_size = 3_000_000_000
    deepest = folder / "deep"
    for _ in range(1200):
        deepest.mkdir()
        deepest /= "d"
    deepest.with_name("a.jpg").touch()
    yield from sorted(folder.iterdir())


def main() -> None:
    if sys.argv[1] == "--measure":
        return measure(sys.argv[2])
    for make in (tables, parquet_files, past_the_limits):
        (folder := Path(sys.argv[1], make.__name__)).mkdir(parents=True)
        for data in make(folder):
            command = [sys.executable, __file__, "--measure", str(data)]
            subprocess.run(command, check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})


if __name__ == "__main__":
    main()
