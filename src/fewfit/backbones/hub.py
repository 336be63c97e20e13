"""Pretrained weights from the Hugging Face Hub: no request once cached, and a quick failure."""

import threading
from pathlib import Path

from fewfit.errors import WeightsUnavailableError
from fewfit.progress import log

_ANSWER_SECONDS = 3


def weights_file(name: str, repository: str, filename: str) -> Path:
    """The path of a hub file, downloaded if it is not yet cached."""
    from huggingface_hub import constants, hf_hub_download, hf_hub_url, try_to_load_from_cache
    from safetensors import SafetensorError, safe_open

    # Its variable in the environment was read already, when timm imported the library.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    cached = try_to_load_from_cache(repository, filename)
    if isinstance(cached, str):
        path = Path(cached)
    else:
        try:
            _ask(hf_hub_url(repository, filename))
            log.info("Downloading the weights of %s", name)
            path = Path(hf_hub_download(repository, filename))
        except Exception as error:
            reason = str(error).strip().splitlines()[0] if str(error) else type(error).__name__
            raise WeightsUnavailableError(
                f"The weights of {name} are not cached and cannot be downloaded ({reason}). "
                f"Connect to the network once. To work offline, fetch {filename} from "
                f"https://huggingface.co/{repository} elsewhere and pass --backbone {name}=FILE."
            ) from error
    if path.suffix == ".safetensors":
        try:
            safe_open(path, "numpy")
        except SafetensorError as error:
            path.resolve().unlink()
            path.unlink(missing_ok=True)
            raise WeightsUnavailableError(
                f"The download of {name} is not a weights file; a proxy or a sign-in page may "
                "have answered instead. It has been discarded. Check the connection and run again."
            ) from error
    return path


def _ask(url: str) -> None:
    """Raise unless the hub offers the file. The download itself would retry for most of a minute.

    A thread bounds the wait, because a timeout does not cover looking up the host's name.
    """
    from huggingface_hub import get_hf_file_metadata

    outcome: list[Exception | None] = []

    def request() -> None:
        try:
            get_hf_file_metadata(url, timeout=_ANSWER_SECONDS)
        except Exception as error:
            outcome.append(error)
        else:
            outcome.append(None)

    thread = threading.Thread(target=request, daemon=True)
    thread.start()
    thread.join(_ANSWER_SECONDS)
    failure = outcome[0] if outcome else TimeoutError(f"no answer in {_ANSWER_SECONDS} s")
    if failure:
        raise failure
