"""`fewfit episodes`: embed a split once for each encoder, then score heads on the same episodes."""

from fewfit.analyses.episodes import episodes

__all__ = ["episodes"]
