"""From features to class scores, one method a file, all batched over episodes."""

from fewfit.errors import InputError
from fewfit.heads.alpha_tim import AlphaTIM
from fewfit.heads.bd_cspn import BDCSPN
from fewfit.heads.gscm import GSCM
from fewfit.heads.gscm_softmax import SoftmaxGSCM
from fewfit.heads.laplacian_shot import LaplacianShot
from fewfit.heads.logistic import Logistic
from fewfit.heads.matching import Matching
from fewfit.heads.protocol import Head, Support
from fewfit.heads.prototype import EuclideanPrototype, Prototype
from fewfit.heads.pt_map import PTMAP
from fewfit.heads.ridge import Ridge
from fewfit.heads.simpleshot import SimpleShot
from fewfit.heads.soft_kmeans import SoftKMeans
from fewfit.heads.tim import TIM

__all__ = ["HEADS", "Head", "Support", "get_head"]

HEADS: dict[str, Head] = {
    "prototype": Prototype(),
    "euclidean": EuclideanPrototype(),
    "simpleshot": SimpleShot(),
    "matching": Matching(),
    "ridge": Ridge(),
    "logistic": Logistic(),
    "gscm": GSCM(),
    "gscm-softmax": SoftmaxGSCM(),
    "soft-kmeans": SoftKMeans(),
    "bd-cspn": BDCSPN(),
    "laplacianshot": LaplacianShot(),
    "tim": TIM(),
    "alpha-tim": AlphaTIM(),
    "pt-map": PTMAP(),
}


def get_head(name: str) -> Head:
    """The head of this name, with its default settings. Case, hyphens and underscores are free."""
    for known, head in HEADS.items():
        if known.replace("-", "") == name.lower().replace("-", "").replace("_", ""):
            return head
    raise InputError(f"There is no head named {name!r}. Use one of: {', '.join(HEADS)}.")
