"""Every command and its Python twin beside a plain baseline: whole process, empty feature cache.

    python benchmarks/commands.py DATA [DATA ...] [--jobs fit predict]

Each DATA is a folder of at least five class folders of five images. All sides run MobileNetV3-L,
which is light enough to show what the rest of a command costs. `teach` adds DATA to a model of two
images. Its baseline fits again, as does that of `classes`. `push` goes to a stand-in on loopback.
"""

import argparse
import os
import runpy
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest.mock import patch

from PIL import Image
from timing import FEWFIT, Race, count_images, in_python, run, script

NETWORKS = ["mobilenetv3_large_100.ra_in1k", "efficientnet_b0.ra_in1k", "mobilenetv2_100.ra_in1k"]
MOBILE = NETWORKS[0]


def jobs(data: Path, model: Path, out: Path) -> dict[str, tuple[str, list, list, float]]:
    """Each job's baseline, arguments and Python twin, and its passes of the network an image."""
    every = [word for name in NETWORKS for word in ("--backbone", name)]
    from_module = "from fewfit.workflows.{0} import {1}; from pathlib import Path; "
    whole, first = model.with_name("whole"), min(data.glob("*/")).name
    return {
        "fit": (
            "fit",
            ["fit", data, "-o", out, "--effort", "fast"],
            in_python("fewfit.fit({}, output={}, effort='fast')", data, f"{out}2"),
            1,
        ),
        "predict": (
            "predict",
            ["predict", model, data, "-o", f"{out}.csv"],
            in_python("fewfit.load({}).label({})", model, data),
            1,
        ),
        "teach": (
            "fit",
            ["teach", model, data, "-o", out],
            in_python("fewfit.teach({}, {}, output={})", model, data, f"{out}2"),
            1,
        ),
        "evaluate": (
            "predict",
            ["evaluate", model, data],
            in_python("fewfit.evaluate({}, {})", model, data),
            1,
        ),
        "export": (
            "export",
            ["export", model, "-o", f"{out}.onnx"],
            in_python("fewfit.export({}, {})", model, f"{out}2.onnx"),
            0,
        ),
        "export --web": (
            "export",
            ["export", model, "-o", out, "--web"],
            in_python("fewfit.export({}, {}, web=True)", model, f"{out}2"),
            0,
        ),
        "sort": (
            "sort",
            ["sort", data, "--model", model, "-o", out],
            in_python("fewfit.sort({}, model={}, output={})", data, model, f"{out}2"),
            1,
        ),
        "classes": (
            "fit",
            ["classes", whole, "--remove", first, "-o", out],
            in_python(
                from_module.format("classes", "edit_classes")
                + "edit_classes({}, remove=[{}], output={})",
                whole,
                first,
                f"{out}2",
            ),
            0,
        ),
        "push": (
            "push",
            ["push", whole, f"owner/{data.name}"],
            in_python("fewfit.push({}, {})", whole, f"owner/{data.name}2"),
            0,
        ),
        "explain": (
            "explain",
            ["explain", model, data, "-o", out],
            in_python("list(fewfit.explain({}, {}))", model, data),
            3,
        ),
        "compare": (
            "compare",
            ["compare", data, "-o", out, *every],
            in_python(f"fewfit.compare({{}}, {{}}, backbone={NETWORKS})", data, f"{out}2"),
            1,
        ),
        "episodes": (
            "episodes",
            ["episodes", MOBILE, data, "--split", "all", "--query", "4"],
            in_python("fewfit.episodes({}, {}, split='all', query=4)", MOBILE, data),
            1,
        ),
        "data augment": (
            "augment",
            ["data", "augment", data, "-o", out],
            in_python(
                from_module.format("augment", "augment") + "augment(Path({}), Path({}))",
                data,
                f"{out}2",
            ),
            0,
        ),
    }


def stand_in_model(data: Path, scratch: Path) -> Path:
    """A model of two of the data's class names that has seen none of its images."""
    for folder, colour in zip(sorted(data.glob("*/")), ("red", "blue"), strict=False):
        (scratch / "plain" / folder.name).mkdir(parents=True)
        Image.new("RGB", (64, 64), colour).save(scratch / "plain" / folder.name / "1.png")
    run([*FEWFIT, "fit", scratch / "plain", "-o", scratch / "model", "--effort", "fast"])
    return scratch / "model"


@contextmanager
def stand_in_hub() -> Iterator[None]:
    """The tests' hub, on loopback, for the processes that start meanwhile."""
    own = runpy.run_path(str(Path(__file__).parents[1] / "tests/standin_hub.py"))
    with own["Hub"]() as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        with patch.dict(
            os.environ, HF_ENDPOINT=hub.url, HF_TOKEN=own["TOKEN"], HF_HUB_DISABLE_XET="1"
        ):
            yield
        hub.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--jobs", nargs="+")
    options = parser.parse_args()
    race = Race(NETWORKS, repeats=1)  # a second `compare` would find its trials done
    race("--help", {"command": [*FEWFIT, "--help"]})
    for data in options.data:
        with tempfile.TemporaryDirectory() as scratch:
            model, images = stand_in_model(data, Path(scratch)), count_images(data)
            run([*FEWFIT, "fit", data, "-o", whole := model.with_name("whole"), "--effort", "fast"])
            for job in options.jobs or jobs(data, model, model):
                baseline, words, twin, passes = jobs(data, model, Path(scratch, job))[job]
                networks = NETWORKS if job == "compare" else [MOBILE]
                plain = [
                    *script("plain.py"),
                    baseline,
                    whole if job == "push" else data,
                    Path(scratch, f"{job}-plain"),
                ]
                sides = {"plain": plain + networks, "command": FEWFIT + words, "python": twin}
                gflop = passes * images * sum(race.gflops[: len(networks)])
                with stand_in_hub() if job == "push" else nullcontext():
                    race(f"{job}, {images} images", sides, gflop)


if __name__ == "__main__":
    main()
