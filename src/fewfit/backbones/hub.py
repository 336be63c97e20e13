"""Files from the Hugging Face Hub: no request once cached, and a failure that names its remedy."""

import json
from pathlib import Path
from typing import Any

from fewfit.errors import InputError, WeightsUnavailableError
from fewfit.progress import log
from fewfit.requesting import answered


def hub_file(name: str, repository: str, filename: str) -> Path:
    """The path of one of a network's files, downloaded if it is not yet cached."""
    from huggingface_hub import constants, try_to_load_from_cache
    from safetensors import SafetensorError, safe_open

    # Its variable in the environment may have been read already, when timm imported the library.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    cached = try_to_load_from_cache(repository, filename)
    path = Path(cached) if isinstance(cached, str) else _download(name, repository, filename)
    try:
        if path.suffix == ".safetensors":
            safe_open(path, "numpy")
        elif path.suffix == ".json":
            json.loads(path.read_bytes())
    except (SafetensorError, ValueError) as error:
        path.resolve().unlink()
        path.unlink(missing_ok=True)
        raise WeightsUnavailableError(
            f"The download of {name} is not a weights file; a proxy or a sign-in page may "
            "have answered instead. It has been discarded. Check the connection and run again."
        ) from error
    return path


def read_config(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path} is missing, or does not describe a network.") from error


def _download(name: str, repository: str, filename: str) -> Path:
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url

    page = f"https://huggingface.co/{repository}"
    try:
        # The download itself would retry for most of a minute.
        url = hf_hub_url(repository, filename)
        size = answered(lambda seconds: get_hf_file_metadata(url, timeout=seconds)).size or 0
        if size > 1e6:
            log.info("Downloading %s of %s, %.0f MB", filename, name, size / 1e6)
        return Path(hf_hub_download(repository, filename))
    except errors.GatedRepoError as error:
        raise WeightsUnavailableError(
            f"{name} is gated. Accept its terms at {page}, then give a token: "
            "run `hf auth login`, or set HF_TOKEN."
        ) from error
    except errors.RepositoryNotFoundError as error:
        raise WeightsUnavailableError(
            f"{name} is neither a run's folder nor a public network on the hub. Check the name, "
            "or for a private one give a token: run `hf auth login`, or set HF_TOKEN."
        ) from error
    except Exception as error:
        reason = str(error).strip().splitlines()[0] if str(error) else type(error).__name__
        remedy = (
            f"fetch it from {page} elsewhere and pass --backbone {name}=FILE"
            if filename.endswith(".safetensors")
            else "copy the hub's cache folder from a machine that has it"
        )
        raise WeightsUnavailableError(
            f"The weights of {name} are not cached, and {filename} cannot be downloaded "
            f"({reason}). Connect to the network once. To work offline, {remedy}."
        ) from error
