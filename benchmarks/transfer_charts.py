"""The second paper's charts, from the folders that `fewfit compare --protocol finetune` wrote.

    python benchmarks/transfer_charts.py COMPARISON... FIGURE.png [--tune head]

Each data set and their average get a row: the accuracy density (Figs. 3 and 4), then accuracy and
size against the training time, for each number of epochs (Figs. 5 and 6).
"""

import argparse
import csv
from pathlib import Path

from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fewfit.backbones import catalogue
from fewfit.report.comparison.page import RESULTS_FILE

Rows = list[dict[str, str]]


def title(backbone: str) -> str:
    entry = catalogue.find(backbone)
    return entry.title if entry and entry.name == backbone else backbone.partition(".")[0]


def draw_density(axes: Axes, rows: Rows, colours: dict[str, tuple], lengths: list[int]) -> None:
    names, height = list(colours), 0.8 / len(lengths)
    for row in rows:
        step = lengths.index(int(row["epochs"]))
        place = names.index(row["backbone"]) + height * (step + 0.5) - 0.4
        colour, strength = colours[row["backbone"]], (step + 1) / len(lengths)
        axes.barh(place, 1e6 * float(row["density"]), height, color=colour, alpha=strength)
    axes.set_yticks(range(len(names)), map(title, names))
    axes.set_xscale("log")
    axes.set_xlabel("Accuracy for each million trainable parameters")
    axes.invert_yaxis()


def draw_time(axes: Axes, rows: Rows, colours: dict[str, tuple]) -> None:
    for row in rows:
        accuracy, low, high = (100 * float(row[name]) for name in ("accuracy", "low", "high"))
        seconds, colour = float(row["train_seconds"]), colours[row["backbone"]]
        axes.scatter(seconds, accuracy, int(row["parameters"]) / 1e5, color=colour, alpha=0.6)
        axes.vlines(seconds, low, high, colour)
    axes.set(xlabel="Training seconds; area is parameters", ylabel="Test accuracy %")
    axes.set_xlim(left=0)
    axes.margins(0.15)
    axes.grid(alpha=0.3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("comparisons", type=Path, nargs="+")
    parser.add_argument("figure", type=Path)
    parser.add_argument("--tune", choices=("head", "full"), default="head")
    options = parser.parse_args()
    rows = []
    for folder in options.comparisons:
        with open(folder / RESULTS_FILE, encoding="utf-8-sig", newline="") as file:
            known = {row["backbone"] for row in rows}  # the first folder that has a network counts
            found = (row for row in csv.DictReader(file) if row["backbone"] not in known)
            rows += [row for row in found if row["tune"] == options.tune]
    rows = [row for row in rows if row["accuracy"]]
    datasets = list(dict.fromkeys(row["dataset"] for row in rows))
    lengths = sorted({int(row["epochs"]) for row in rows})
    by_size = sorted(rows, key=lambda row: int(row["parameters"]))
    names = dict.fromkeys(row["backbone"] for row in by_size)
    palette = colormaps["tab10" if len(names) <= 10 else "tab20"]
    colours = {name: palette(number) for number, name in enumerate(names)}
    with rc_context({"font.size": 8}):
        figure = Figure((3.7 * (1 + len(lengths)), 2.4 * len(datasets)), layout="constrained")
        grid = figure.subplots(len(datasets), 1 + len(lengths), squeeze=False)
        for dataset, (bars, *scatters) in zip(datasets, grid, strict=True):
            own = [row for row in rows if row["dataset"] == dataset]
            draw_density(bars, own, colours, lengths)
            bars.set_title(f"{dataset}; paler is fewer epochs")
            for epochs, axes in zip(lengths, scatters, strict=True):
                draw_time(axes, [row for row in own if int(row["epochs"]) == epochs], colours)
                axes.set_title(f"{dataset}, {epochs} epoch{'s' * (epochs > 1)}")
        figure.savefig(options.figure, dpi=110)


if __name__ == "__main__":
    main()
