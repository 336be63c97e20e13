"""Print each dependency pinned to its lower bound, as constraints for pip."""

import re
from pathlib import Path

project = (Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8")
for name, version in re.findall(r'"([\w-]+)>=([\d.]+)', project):
    print(f"{name}=={version}")
