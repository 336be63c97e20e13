"""Put a finished mini-ImageNet run into the package, as an encoder that is known by name.

python benchmarks/ship_encoder.py RUN NAME [--mirrored]
"""

import argparse
from dataclasses import replace
from pathlib import Path

from fewfit.analyses.encoders import open_run
from fewfit.backbones.shipped import ENCODERS
from fewfit.backbones.storage import save_backbone
from fewfit.files import replacing_folder
from fewfit.training.recipe import load_recipe
from fewfit.training.run import write_run

LICENCE = "ImageNet's terms: non-commercial research and education"
NOTE = """# {name}

Trained by `fewfit train` on the {classes} base classes of mini-ImageNet (Vinyals et al. 2016,
in the split of Ravi and Larochelle 2017), and on nothing else. The validation classes chose its
checkpoint.
`run.json` has its whole recipe, its seed and those classes, and `history.csv` its curves.
{views}
The images are ImageNet's (Russakovsky et al. 2015), whose terms of access allow only non-commercial
research and education. Take these weights to be bound by them, and not by fewfit's licence.
"""
MIRRORED = """
It averages each image's features with its mirror image's. The run validated without that.
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("name")
    parser.add_argument("--mirrored", action="store_true", help="Make conv4-grid see two views.")
    options = parser.parse_args()
    encoder = open_run(options.run)
    run = encoder.run
    if encoder.spec.trained_on != "mini-imagenet" or run.has_head:
        parser.error("the run must be trained on mini-ImageNet alone, and need no head of its own")
    # A borrowed stage's settings are in the run already, and its path means nothing elsewhere.
    run.settings = load_recipe(run.settings, {"pretrain.from_run": "none"})
    spec = encoder.spec.model_copy(update={"name": options.name, "licence": LICENCE})
    if options.mirrored:
        if spec.architecture != "conv4-grid":
            parser.error("--mirrored is for conv4-grid")
        spec = spec.model_copy(update={"architecture": "conv4-grid-mirrored"})
    with replacing_folder(ENCODERS / options.name) as folder:
        save_backbone(replace(encoder.backbone, spec=spec), folder)
        write_run(folder, run)
        views = MIRRORED if options.mirrored else ""
        note = NOTE.format(name=options.name, classes=len(run.base_classes), views=views)
        (folder / "README.md").write_text(note, encoding="utf-8")
    size = sum(file.stat().st_size for file in (ENCODERS / options.name).iterdir())
    print(f"{ENCODERS / options.name}: {size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
