"""From features to class scores, one method a file, all batched over episodes.

A head's file is imported when it is asked for, so that prototypes need no torch.
"""

from collections.abc import Iterator, Mapping
from functools import cache

from fewfit.heads.lookup import find_class, resolve_name
from fewfit.heads.protocol import Head, Support

__all__ = ["HEADS", "HEAD_CLASSES", "Head", "Support", "get_head"]

_READY = {
    "prototype": "prototype:Prototype",
    "euclidean": "prototype:EuclideanPrototype",
    "simpleshot": "simpleshot:SimpleShot",
    "matching": "matching:Matching",
    "ridge": "ridge:Ridge",
    "logistic": "logistic:Logistic",
    "gscm": "gscm:GSCM",
    "gscm-softmax": "gscm_softmax:SoftmaxGSCM",
    "sot": "sot:SOT",
    "sot-centred": "sot:CentredSOT",
    "soft-kmeans": "soft_kmeans:SoftKMeans",
    "bd-cspn": "bd_cspn:BDCSPN",
    "laplacianshot": "laplacian_shot:LaplacianShot",
    "tim": "tim:TIM",
    "alpha-tim": "alpha_tim:AlphaTIM",
    "pt-map": "pt_map:PTMAP",
}
# An encoder is meta-trained through these.
_TRAINED = {
    "protonet": "prototype:EuclideanPrototype",
    "maml": "maml:MAML",
    "fomaml": "maml:FirstOrderMAML",
    "anil": "anil:ANIL",
    "relationnet": "relation_net:RelationNet",
    "deepbdc": "deep_bdc:DeepBDC",
    "frn": "frn:FRN",
}
HEAD_CLASSES = {name: f"{__name__}.{home}" for name, home in (_READY | _TRAINED).items()}


def get_head(name: str) -> Head:
    """A head for any encoder's features, with its default settings."""
    return _with_defaults(resolve_name(name, _READY, "head"))


class _ReadyHeads(Mapping[str, Head]):
    def __getitem__(self, name: str) -> Head:
        if name not in _READY:
            raise KeyError(name)
        return _with_defaults(name)

    def __iter__(self) -> Iterator[str]:
        return iter(_READY)

    def __len__(self) -> int:
        return len(_READY)


@cache
def _with_defaults(name: str) -> Head:
    return find_class(HEAD_CLASSES.get(name, name))()


HEADS: Mapping[str, Head] = _ReadyHeads()
