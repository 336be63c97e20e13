"""Downloading a named data set into the store, checked against its published checksums."""

import logging
from pathlib import Path

import pooch
import requests

from fewfit.datasets.catalogue import DATASETS
from fewfit.errors import FewfitError, InputError
from fewfit.files import store_folder
from fewfit.progress import log, progress
from fewfit.requesting import answered

_CHUNK_BYTES = 2**18


def stored_files(name: str) -> dict[str, Path]:
    """Where the file at each of a data set's addresses is kept."""
    folder = store_folder() / "data" / name
    return {url: folder / url.rpartition("/")[2] for url in DATASETS[name].files}


def fetch(name: str) -> Path:
    """The data set's one file, or the folder of its several. Sound files cost no request."""
    dataset, files = DATASETS[name], stored_files(name)
    if not files:
        raise InputError(f"{name} has no open download. {dataset.advice}")
    pooch.get_logger().setLevel(logging.WARNING)
    for url, path in files.items():
        try:
            pooch.retrieve(url, dataset.files[url], path.name, path.parent, downloader=_download)
        except (TimeoutError, requests.Timeout) as error:
            raise _failure(url, path, "the server does not answer") from error
        except requests.ConnectionError as error:
            raise _failure(url, path, "the server cannot be reached") from error
        except (requests.RequestException, _WebPageError) as error:
            raise _failure(url, path, str(error)) from error
        except ValueError as error:
            raise _failure(
                url, path, "what arrived does not have the published checksum"
            ) from error
    first = next(iter(files.values()))
    return first if len(files) == 1 else first.parent


class _WebPageError(Exception):
    pass


def _failure(url: str, path: Path, reason: str) -> FewfitError:
    return FewfitError(
        f"Cannot download {url}: {reason}. Check the network and try again. To work offline, "
        f"fetch that file elsewhere and save it as {path}."
    )


def _download(url: str, output_file: str, _pooch: object) -> None:
    log.info("Downloading %s", url)
    # Identity keeps a server from handing over a .gz file unpacked.
    headers = {"Accept-Encoding": "identity"}
    response = answered(lambda wait: requests.get(url, headers=headers, stream=True, timeout=wait))
    with response, open(output_file, "wb") as file:
        response.raise_for_status()
        length = response.headers.get("content-length", "")
        with progress("Bytes", int(length) if length.isdigit() else None) as advance:
            for chunk in response.iter_content(_CHUNK_BYTES):
                if file.tell() == 0 and chunk.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
                    raise _WebPageError("a web page came instead, perhaps a login or a block")
                file.write(chunk)
                advance(len(chunk))
