"""How soon can a large folder be labelled, and how quickly is a label confirmed and learnt?

python benchmarks/page_speed.py IMAGES

IMAGES has a folder a class, which gives the names and the answers. The server starts with an empty
feature cache and no labels, and goes on reading the folder while one label a second is given.
The networks must have been downloaded before.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import httpx
import numpy as np

from fewfit.web.corrections import Corrections


def measure(client: httpx.Client, start: float, seconds: float) -> None:
    def progress() -> dict:
        return client.get("/state").json()["labelling"]

    while (now := progress())["read"] < min(64, now["images"]):  # as the page waits
        time.sleep(0.1)
    images = client.get("/images").json()["images"]
    for image in images:
        client.get(image["details"]["picture"]).raise_for_status()
    print(f"The first {len(images)} photos came {time.monotonic() - start:.1f} s after the start.")
    times: dict[str, list[float]] = defaultdict(list)
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        if not images:
            asked = time.monotonic()
            images = client.get("/images").json()["images"]
            times["next screen"].append(time.monotonic() - asked)
        image, sent = images.pop(0), time.monotonic()
        change = {"id": image["details"]["id"], "label": image["name"].split("/")[0]}
        client.post("/changes", json=[change]).raise_for_status()
        times["confirmed"].append(time.monotonic() - sent)
        while (now := progress())["unlearnt"]:
            time.sleep(0.1)
        times["learnt"].append(time.monotonic() - sent)
        time.sleep(max(0, sent + 1 - time.monotonic()))
    print(f"By the end: {now['read']} of {now['images']} read, {now['read_closely']} closely.")
    for name, found in times.items():
        points = ", ".join(f"{1000 * each:.0f}" for each in np.quantile(found, [0.5, 0.95, 1]))
        print(f"{name}, {len(found)} times; median, 95% and longest in ms: {points}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("--seconds", type=float, default=120)
    options = parser.parse_args()

    if (store := Corrections(options.images, is_model=False).folder).exists():
        sys.exit(f"{options.images} has labels of its own in {store}. Measure on a copy of it.")
    classes = ",".join(sorted(folder.name for folder in options.images.iterdir()))
    command = [sys.executable, "-m", "fewfit", "serve", options.images, "--classes", classes]
    with tempfile.TemporaryDirectory() as cache:
        environment, start = {**os.environ, "FEWFIT_CACHE": cache}, time.monotonic()
        arguments = [*command, "--port", "0", "--json"]
        with subprocess.Popen(arguments, stdout=subprocess.PIPE, env=environment) as server:
            try:
                url = json.loads(server.stdout.readline())["url"]
                with httpx.Client(base_url=url, timeout=60) as client:
                    measure(client, start, options.seconds)
            finally:
                server.kill()
                shutil.rmtree(store, ignore_errors=True)


if __name__ == "__main__":
    main()
