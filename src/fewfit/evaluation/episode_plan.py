"""Which episodes an evaluation runs, handed out in blocks that fit in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fewfit.datasets.split import FixedEpisodes, Split
from fewfit.errors import InputError
from fewfit.evaluation.episode_groups import keep_apart, without_copies
from fewfit.evaluation.episodes import Episodes, Indices, check_episode_shape, draw_episodes
from fewfit.progress import log

_BLOCK_INDICES = 2**20


@dataclass(frozen=True, eq=False)
class Plan:
    split: Split
    way: int
    shot: int
    query: int
    count: int
    dirichlet: float | None
    seed: int
    groups: Indices | None = None  # of each image, where some share one

    def blocks(self) -> Iterator[Episodes]:
        if fixed := self.split.fixed_episodes:
            yield self._shuffled(fixed)
            return
        candidates = self.query * (self.way if self.dirichlet else 1)
        size = max(1, _BLOCK_INDICES // (self.way * (self.shot + candidates)))
        for start in range(0, self.count, size):
            block = draw_episodes(
                self.split.labels,
                way=self.way,
                shot=self.shot,
                query=self.query,
                seed=self.seed,
                numbers=range(start, min(start + size, self.count)),
                dirichlet=self.dirichlet,
            )
            if self.groups is not None:
                images = self.split.labels, self.groups, self.split.classes
                block = keep_apart(block, *images, (self.seed, start))
            yield block

    def used_rows(self) -> np.ndarray:
        """A mask of the images that some episode has. Only they need to be embedded."""
        used = np.zeros(len(self.split), bool)
        for block in self.blocks():
            used[block.support] = used[block.query] = True
            if used.all():
                break
        return used

    def exhausted_share(self) -> float:
        """The share of the first block of episodes that use every image of some class."""
        block = next(self.blocks())
        taken = (block.query_labels[..., None] == np.arange(self.way)).sum(1) + self.shot
        return float((taken == np.bincount(self.split.labels)[block.classes]).any(1).mean())

    def _shuffled(self, fixed: FixedEpisodes) -> Episodes:
        in_order = np.tile(np.arange(self.way), (self.count, 1))
        order = np.random.default_rng(self.seed).permuted(in_order, axis=1)
        queries = np.take_along_axis(fixed.query, order, axis=1)
        return Episodes(fixed.support, in_order, queries, order, self.split.labels[fixed.support])


def plan_episodes(
    split: Split,
    way: int | Sequence[int] | None,
    shot: int | Sequence[int] | None,
    query: int | None,
    count: int | None,
    dirichlet: float | None,
    seed: int,
) -> list[Plan]:
    """A checked plan for each way and shot. None takes the usual value, or the benchmark's."""
    fixed = split.fixed_episodes
    usual_count, usual_way = fixed.support.shape if fixed else (10_000, 5)
    query = (1 if fixed else 15) if query is None else query
    count = usual_count if count is None else count
    shapes = [(ways, shots) for ways in _each(way, usual_way) for shots in _each(shot, 1)]
    if fixed and (shapes, query, count, dirichlet) != ([(usual_way, 1)], 1, usual_count, None):
        raise InputError(
            f"{split.benchmark} is {usual_count} fixed episodes of {usual_way} ways and 1 shot. "
            "Leave out --way, --shot, --query, --episodes and --dirichlet."
        )
    if count < 2:
        raise InputError(f"An interval needs at least 2 episodes, not {count}. Ask for more.")
    split, groups = without_copies(split)
    # The largest shape first, so that a refusal gives the whole count that is needed.
    for ways, shots in reversed(shapes):
        check_episode_shape(
            split.labels, way=ways, shot=shots, query=query, class_names=split.classes
        )
    plans = [Plan(split, *shape, query, count, dirichlet, seed, groups) for shape in shapes]
    if dirichlet is not None and (share := max(plan.exhausted_share() for plan in plans)) > 0.01:
        log.warning(
            "In up to %.0f%% of episodes a class runs out of images, so the queries are more "
            "balanced than Dirichlet(%g). A lower --query avoids that.",
            *(100 * share, dirichlet),
        )
    return plans


def _each(values: int | Sequence[int] | None, usual: int) -> list[int]:
    return np.unique([] if values is None else values).tolist() or [usual]
