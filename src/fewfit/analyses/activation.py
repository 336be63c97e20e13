"""Figs. 8 and 9: where encoders look in a query, within a one-shot episode drawn from the seed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from fewfit.analyses.encoders import EncoderUnderTest, open_encoders
from fewfit.analyses.output import Analysis
from fewfit.analyses.splits import read_split
from fewfit.backbones.backbone import normalise
from fewfit.datasets.split import Split
from fewfit.errors import InputError
from fewfit.evaluation.episodes import Episodes, draw_episodes
from fewfit.evaluation.scoring import episode_logits
from fewfit.features.activation import activation_maps
from fewfit.hardware import resolve_device
from fewfit.heads import get_head
from fewfit.images.decode import decode
from fewfit.images.sources import source_name
from fewfit.report.figures import PictureGrid
from fewfit.report.heat import overlay
from fewfit.report.tables import Cell, Table

if TYPE_CHECKING:
    from fewfit.analyses.encoders import Encoders

_WAY, _QUERY, _SHOWN_SIZE = 5, 5, 224
_HEADER = ["Encoder", "Head", "Protocol", "Class", "Query", "Support", "Predicted"]


@dataclass(frozen=True)
class _Viewer:
    """An encoder and a head. It looks at the first query of an episode."""

    encoder: EncoderUnderTest
    head: str
    split: Split
    device: str

    @property
    def protocol(self) -> str:
        return "transductive" if get_head(self.head).transductive else "inductive"

    @property
    def title(self) -> str:
        return f"{self.encoder.name}\n{self.head} ({self.protocol})"

    def picture(self, row: int) -> np.ndarray:
        """An image with the encoder's crop, so that a map lines up with it."""
        shown = self.encoder.fed(self.split).preprocessing.model_copy(update={"size": _SHOWN_SIZE})
        return decode(self.split.sources[row], shown)

    def look(self, episode: Episodes) -> tuple[np.ndarray, list[Cell]]:
        """The query under the map of its own class's lead over the others, and a table's row."""
        queries = episode.query[0, : None if get_head(self.head).transductive else 1]
        rows, way = np.r_[episode.support[0], queries], episode.way
        local = replace(
            episode, support=np.arange(way)[None], query=np.arange(way, len(rows))[None]
        )
        preprocessing = self.encoder.fed(self.split).preprocessing
        pixels = np.stack([decode(self.split.sources[row], preprocessing) for row in rows])
        images = normalise(torch.from_numpy(pixels).to(self.device), preprocessing)
        network = self.encoder.copy_on(self.device, self.split).network
        label = _label(episode)
        with torch.no_grad():
            features = network(images)

        def logits(query: Tensor) -> Tensor:
            table = torch.cat([features[:way], query, features[way + 1 :]])
            return episode_logits(get_head(self.head), table, local)[:, 0]

        def lead(query: Tensor) -> Tensor:
            scores = logits(query)
            return scores[:, label] - scores.mean(1)

        heat = activation_maps(network, images[way : way + 1], lead)[0].numpy()
        guess = int(logits(features[way : way + 1]).argmax())
        truth, predicted = (self.split.classes[episode.classes[0, c]] for c in (label, guess))
        names = [source_name(self.split.sources[row]) for row in (rows[way], rows[label])]
        row: list[Cell] = [self.encoder.name, self.head, self.protocol, truth, *names, predicted]
        return np.asarray(overlay(Image.fromarray(self.picture(rows[way])), heat)), row


def across_encoders(
    data: str | Path,
    encoders: Encoders,
    *,
    heads: Sequence[str] = ("prototype",),
    images: int = 6,
    split: str = "test",
    benchmark: str | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Analysis:
    """A row for each query, and a column for each encoder and head."""
    viewers = _viewers(data, encoders, heads, split, benchmark, device)
    first, drawn = viewers[0], _draw(viewers[0].split, images, seed)
    grid, table = [], []
    for number in range(images):
        episode = drawn[number : number + 1]
        maps, rows = zip(*(viewer.look(episode) for viewer in viewers), strict=True)
        shown = episode.support[0, _label(episode)], episode.query[0, 0]
        grid.append((str(rows[0][3]), [*map(first.picture, shown), *maps]))
        table += rows
    columns = ["Support", "Query", *(viewer.title for viewer in viewers)]
    return _analysis("cam", table, PictureGrid("Evidence for the query's class", columns, grid))


def across_supports(
    data: str | Path,
    encoders: Encoders,
    *,
    heads: Sequence[str] = ("prototype", "gscm"),
    images: int = 5,
    split: str = "test",
    benchmark: str | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Analysis:
    """One query, with a column for each image that serves as its class's support in turn."""
    viewers = _viewers(data, encoders, heads, split, benchmark, device)
    first, episode = viewers[0], _draw(viewers[0].split, 1, seed)
    own_class = episode.classes[0, _label(episode)]
    spare = np.setdiff1d(np.flatnonzero(first.split.labels == own_class), episode.query)
    if len(spare) < images:
        raise InputError(
            f"{first.split.classes[own_class]} has {len(spare)} images besides its queries, and "
            f"{images} are needed. Lower --images."
        )
    supports = np.random.default_rng(seed).choice(spare, images, replace=False)
    is_own = episode.support_labels == _label(episode)
    variants = [replace(episode, support=np.where(is_own, s, episode.support)) for s in supports]
    grid: list[tuple[str, Sequence[np.ndarray | None]]] = [
        (first.split.classes[own_class], [None, *map(first.picture, supports)])
    ]
    table: list[list[Cell]] = []
    for viewer in viewers:
        maps, rows = zip(*map(viewer.look, variants), strict=True)
        grid.append((viewer.title, [viewer.picture(episode.query[0, 0]), *maps]))
        table += rows
    columns = ["Query", *(f"Support {number + 1}" for number in range(images))]
    figure = PictureGrid("One query against different supports", columns, grid)
    return _analysis("cam-supports", table, figure)


def _viewers(
    data: str | Path,
    encoders: Encoders,
    heads: Sequence[str],
    split: str,
    benchmark: str | None,
    device: str,
) -> list[_Viewer]:
    for head in heads:
        get_head(head)
    opened, device = open_encoders(encoders), resolve_device(device)
    images = read_split(opened, data, split, benchmark)
    return [_Viewer(encoder, head, images, device) for encoder in opened for head in heads]


def _draw(split: Split, count: int, seed: int) -> Episodes:
    """Smaller episodes where the data is small: a map needs no more than two classes."""
    way = max(2, min(_WAY, len(split.classes)))
    query = max(1, min(_QUERY, int(np.bincount(split.labels).min()) // 2))
    return draw_episodes(
        split.labels,
        way=way,
        shot=1,
        query=query,
        seed=seed,
        numbers=range(count),
        class_names=split.classes,
    )


def _label(episode: Episodes) -> int:
    return int(episode.query_labels[0, 0])


def _analysis(name: str, rows: list[list[Cell]], figure: PictureGrid) -> Analysis:
    maps = [dict(zip(map(str.lower, _HEADER), row, strict=True)) for row in rows]
    return Analysis(name, Table(_HEADER, rows), {"maps": maps}, figure)
