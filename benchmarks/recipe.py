"""The baseline: what an expert writes today. It uses nothing from fewfit.

python benchmarks/recipe.py fit PHOTOS head.npz
python benchmarks/recipe.py predict head.npz NEW labels.csv
"""

import csv
import sys
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torchvision import transforms

BACKBONE = "vit_small_patch14_dinov2.lvd142m"


def photos(folder: Path) -> list[Path]:
    return sorted(p for p in folder.rglob("*") if p.suffix.lower() in {".jpg", ".jpeg", ".png"})


@torch.inference_mode()
def embed(paths: list[Path], backbone: str = BACKBONE) -> np.ndarray:
    size = {"img_size": 224} if backbone.startswith("vit") else {}
    network = timm.create_model(backbone, pretrained=True, num_classes=0, **size).eval()
    prepare = transforms.Compose(
        [
            transforms.Resize(224, transforms.InterpolationMode.BICUBIC),
            transforms.CenterCrop(224),
            transforms.ToTensor(),
            transforms.Normalize(network.pretrained_cfg["mean"], network.pretrained_cfg["std"]),
        ]
    )
    features = [
        network(torch.stack([prepare(Image.open(p).convert("RGB")) for p in paths[i : i + 16]]))
        for i in range(0, len(paths), 16)
    ]
    return torch.nn.functional.normalize(torch.cat(features)).numpy()


def logistic(features: np.ndarray, labels: np.ndarray):
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=100, max_iter=1000).fit(features, labels)


def fit(data: str, output: str) -> None:
    paths = photos(Path(data))
    head = logistic(embed(paths), np.array([p.parent.name for p in paths]))
    np.savez(output, weight=head.coef_, bias=head.intercept_, classes=head.classes_)


def predict(model: str, data: str, output: str) -> None:
    head, paths = np.load(model), photos(Path(data))
    scores = embed(paths) @ head["weight"].T + head["bias"]
    best = scores.argmax(1) if scores.shape[1] > 1 else (scores[:, 0] > 0).astype(int)
    with open(output, "w", newline="") as file:
        csv.writer(file).writerows(zip(paths, head["classes"][best], strict=True))


if __name__ == "__main__":
    {"fit": fit, "predict": predict}[sys.argv[1]](*sys.argv[2:])
