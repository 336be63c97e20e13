"""Plain baselines for the commands, in the manner of the expert recipe. They use none of fewfit.

python benchmarks/plain.py JOB DATA OUTPUT BACKBONE...
"""

import shutil
import sys
from pathlib import Path

import numpy as np
from PIL import Image


def features(data: Path, backbone: str) -> tuple[np.ndarray, np.ndarray]:
    import recipe

    paths = recipe.photos(data)
    return recipe.embed(paths, backbone), np.array([path.parent.name for path in paths])


def fit(data: Path, output: Path, backbone: str) -> None:
    import recipe

    np.save(output, recipe.logistic(*features(data, backbone)).coef_)


def predict(data: Path, output: Path, backbone: str) -> None:
    """With a random head, which takes the time of a fitted one."""
    rows, labels = features(data, backbone)
    head = np.random.default_rng(0).normal(size=(rows.shape[1], len(set(labels))))
    np.savetxt(output, (rows @ head).argmax(1))


def sort(data: Path, output: Path, backbone: str) -> None:
    import recipe

    predict(data, table := output.with_suffix(".txt"), backbone)
    for path, label in zip(recipe.photos(data), np.loadtxt(table, ndmin=1), strict=True):
        (folder := output / f"{label:.0f}").mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder)


def push(model: Path, output: Path, *_: str) -> None:
    """A model's folder as it is, with no card."""
    from huggingface_hub import create_repo, upload_folder

    name = create_repo(f"owner/{output.parent.name}", private=True).repo_id
    upload_folder(repo_id=name, folder_path=model)


def compare(data: Path, _: Path, *backbones: str) -> None:
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_score

    for backbone in backbones:
        head = LogisticRegression(C=100, max_iter=1000)
        print(cross_val_score(head, *features(data, backbone)).mean())


def episodes(data: Path, _: Path, backbone: str) -> None:
    """10,000 5-way episodes of one shot and four queries, one at a time."""
    (rows, labels), random, right = features(data, backbone), np.random.default_rng(0), []
    classes = [rows[labels == name] for name in np.unique(labels)]
    for _episode in range(10_000):
        chosen = random.choice(len(classes), 5, replace=False)
        drawn = np.stack([random.choice(classes[each], 5, replace=False) for each in chosen])
        right.append((drawn[:, 1:] @ drawn[:, 0].T).argmax(2) == np.arange(5)[:, None])
    print(np.mean(right))


def export(_: Path, output: Path, backbone: str) -> None:
    """The network alone, unchecked."""
    import timm
    import torch

    network = timm.create_model(backbone, pretrained=True).eval()
    torch.onnx.export(network, (torch.zeros(1, 3, 224, 224),), output, dynamo=False)


def explain(data: Path, output: Path, backbone: str) -> None:
    """Grad-CAM of the last feature map, drawn beside the photo."""
    import recipe
    import timm

    network = timm.create_model(backbone, pretrained=True).eval().requires_grad_(False)
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    output.mkdir(exist_ok=True)
    for number, path in enumerate(recipe.photos(data)):
        photo = Image.open(path).convert("RGB")
        maps = network.forward_features(prepare(photo)[None]).requires_grad_()
        network.forward_head(maps).max().backward()
        heat = (maps.grad.mean((2, 3), keepdim=True) * maps).sum(1)[0].relu().detach().numpy()
        heat = Image.fromarray(255 * heat / (heat.max() + 1e-9)).resize(photo.size).convert("RGB")
        both = np.hstack([photo, Image.blend(photo, heat, 0.5)])
        Image.fromarray(both).save(output / f"{number}.png", compress_level=1)


def augment(data: Path, output: Path, *_: str) -> None:
    output.mkdir(exist_ok=True)
    random = np.random.default_rng(0)
    for number, path in enumerate(sorted(data.glob("*/*"))):
        photo = Image.open(path).convert("RGB")
        for angle in (45, 135, 225, 315):
            turned = np.asarray(photo.rotate(angle, Image.Resampling.BILINEAR))
            for most in (25, 63, 127):
                noisy = (turned + random.integers(0, most, turned.shape)).clip(0, 255)
                name = f"{number}-{angle}-{most}{path.suffix}"
                Image.fromarray(noisy.astype(np.uint8)).save(output / name, quality=95)


if __name__ == "__main__":
    job, data, output, *backbones = sys.argv[1:]
    globals()[job](Path(data), Path(output), *backbones)
