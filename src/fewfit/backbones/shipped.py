"""The trained encoders that come with the package. Each is the folder of its training run."""

from pathlib import Path

ENCODERS = Path(__file__).parent / "encoders"


def shipped_folder(name: object) -> Path | None:
    """The folder of the encoder of this name, if there is one. A Path is never a name."""
    return next((folder for folder in ENCODERS.glob("*") if folder.name == name), None)
