"""Whether a head that calls itself inductive lets an episode's queries affect each other."""

from dataclasses import replace
from typing import Any

import numpy as np

from fewfit.evaluation.episode_plan import Plan
from fewfit.evaluation.scoring import as_table, logit_values, seeded_for
from fewfit.heads.protocol import Head, is_ours

_EPISODES = 3
# A share of the largest gap between a query's logits. Rounding stays well below it.
_TOLERANCE = 1e-4


def leaks(head: Head, features: Any, plan: Plan) -> bool:
    """Score each half of a few episodes' queries again, with the other half changed.

    The shapes and the random numbers stay the same, so that nothing else can move a score.
    """
    if head.transductive or is_ours(head):
        return False
    table, few = as_table(head, features), next(plan.blocks())[:_EPISODES]

    def gaps(query: np.ndarray) -> np.ndarray:
        with seeded_for(head, 0):
            logits = logit_values(head, table, replace(few, query=query))
        return logits - logits.max(2, keepdims=True)

    whole, count = gaps(few.query), few.query.shape[1]
    rounding = _TOLERANCE * np.abs(whole[np.isfinite(whole)]).max(initial=0)
    for kept in (np.arange(count) < count // 2, np.arange(count) >= count // 2):
        again = gaps(np.where(kept, few.query, few.query[:, kept][:, :1]))
        if not np.allclose(again[:, kept], whole[:, kept], 0, rounding, equal_nan=True):
            return True
    return False
