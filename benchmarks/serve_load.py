"""Load a server on loopback with several clients, and compare its rate with bulk prediction.

python benchmarks/serve_load.py MODEL IMAGES --clients 8 --seconds 60

Each client posts one image at a time. The clients run on this machine, and so share its cores.
Bulk prediction is timed warm and without the feature cache, which the server does not use either.
"""

import argparse
import http.client
import json
import os
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice, takewhile
from pathlib import Path
from urllib.parse import urlsplit

import psutil

import fewfit
from fewfit.hardware import processor
from fewfit.inputs.finding import find_images

BOUNDARY = "fewfit-load-7d1c5e90b3a4"
HEADERS = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}
MOST_IMAGES = 200


def bulk_rate(model: Path, paths: list[Path], seconds: float) -> float:
    predictor = fewfit.load(model)
    predictor.label(paths[:1] * 4)
    start = time.perf_counter()
    sources = takewhile(lambda _: time.perf_counter() < start + seconds, cycle(paths))
    return sum(1 for _ in predictor.stream(sources)) / (time.perf_counter() - start)


def as_form(path: Path) -> bytes:
    head = f'--{BOUNDARY}\r\nContent-Disposition: form-data; name="files"; filename="x"\r\n\r\n'
    return head.encode() + path.read_bytes() + f"\r\n--{BOUNDARY}--\r\n".encode()


def client(address: str, bodies: list[bytes], end: float) -> Counter[str]:
    connection, counts = http.client.HTTPConnection(address, timeout=60), Counter[str]()
    for body in takewhile(lambda _: time.perf_counter() < end, cycle(bodies)):
        try:
            connection.request("POST", "/predict", body, HEADERS)
            answer = json.load(connection.getresponse())
            counts["errors" if answer["predictions"][0]["label"] is None else "images"] += 1
        except (OSError, ValueError, KeyError, http.client.HTTPException):
            counts["errors"] += 1
            connection.close()
    connection.close()
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("images", type=Path)
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()

    os.environ.update(FEWFIT_CACHE_MB="0", FEWFIT_TOKEN="")
    paths = [Path(str(source)) for source in islice(find_images(options.images), MOST_IMAGES)]
    bodies = [as_form(path) for path in paths]
    bulk = bulk_rate(options.model, paths, min(options.seconds, 20))

    command = [sys.executable, "-m", "fewfit", "serve", options.model, "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            address = urlsplit(json.loads(server.stdout.readline())["url"]).netloc
            client(address, bodies, time.perf_counter() + 0.5)
            start, memory = time.perf_counter(), []
            with ThreadPoolExecutor(options.clients) as pool:
                end = start + options.seconds
                jobs = [pool.submit(client, address, bodies, end) for _ in range(options.clients)]
                for _ in range(6):
                    time.sleep(options.seconds / 6)
                    memory.append(psutil.Process(server.pid).memory_info().rss / 1e6)
            seconds = time.perf_counter() - start
        finally:
            server.terminate()

    counts = sum((job.result() for job in jobs), Counter[str]())
    rate = counts["images"] / seconds
    print(processor())
    print(f"Bulk prediction: {bulk:.1f} images a second")
    print(f"{options.clients} clients: {rate:.1f} images a second, {rate / bulk:.0%} of bulk")
    print(f"Errors: {counts['errors']} of {counts.total()} requests")
    print("The server's memory over the run, MB:", *(f"{each:.0f}" for each in memory))


if __name__ == "__main__":
    main()
