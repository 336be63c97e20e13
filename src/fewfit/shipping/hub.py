"""A model's folder to the Hugging Face Hub and back, through the hub's own library."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from fewfit.errors import FewfitError, InputError
from fewfit.files import contents, replacing_folder, store_folder
from fewfit.progress import log
from fewfit.requesting import answered

PREFIX = "hf-hub:"
CARD_FILE = "README.md"
_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w./-]*))?", re.ASCII)
_OF_ANY_REPOSITORY = {".gitattributes", CARD_FILE}
_MODEL_FILES = [
    "model.json",
    "head.safetensors",
    "memory.safetensors",
    "unlabelled.safetensors",
    "encoder-*/*",
]
_SIGN_IN = "run `hf auth login`, or set HF_TOKEN"


class Uploaded(NamedTuple):
    url: str
    commit: str
    private: bool


def is_hub_name(model: str | os.PathLike[str]) -> bool:
    return os.fspath(model).startswith(PREFIX)


def parsed(name: str | os.PathLike[str]) -> tuple[str, str | None]:
    """The repository, and the branch, tag or commit if the name gives one."""
    text = PurePath(name).as_posix()  # the command line makes a path of it
    if not (match := _NAME.fullmatch(text.removeprefix(PREFIX))):
        raise InputError(f"{text} is not a name on the hub, which has the form OWNER/NAME.")
    return match[1], match[2]


def download(name: str | os.PathLike[str]) -> Path:
    """The folder of the newest version, or of the last one fetched if the hub cannot be reached."""
    (repository, revision), api = parsed(name), _api()
    with _explained(repository, "fetched"):
        files = _files_now(api, repository, revision)
        if files is not None and not _holds_a_model(files):
            raise _no_model(repository)
        options = {"allow_patterns": _MODEL_FILES, "local_files_only": files is None}
        snapshot = Path(
            api.snapshot_download(repository, revision=revision, tqdm_class=_bar(), **options)
        )
    # The hub's cache is made of links that lead out of a folder, which a model may not have.
    folder = store_folder() / "models" / repository.replace("/", "--") / snapshot.name
    if not folder.exists():
        if not _holds_a_model(set(contents(snapshot))):
            raise _no_model(repository)
        with replacing_folder(folder) as staged:
            shutil.copytree(snapshot, staged, copy_function=_link_or_copy, dirs_exist_ok=True)
    return folder


def upload(folder: Path, repository: str, *, public: bool) -> Uploaded:
    """In one commit, which also removes what only an earlier model had."""
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete
    from huggingface_hub.utils import filter_repo_objects

    api, files = _api(), [name for name in contents(folder) if (folder / name).is_file()]
    with _explained(repository, "pushed"):
        url = answered(lambda _: api.create_repo(repository, private=not public, exist_ok=True))
        about = api.model_info(repository)
        earlier = _files(about)
        if not (about.private or public):
            raise InputError(
                f"{repository} is public, so nothing was uploaded. Give --public, or another name."
            )
        if earlier - _OF_ANY_REPOSITORY and not _holds_a_model(earlier):
            raise InputError(
                f"{repository} holds something other than a fewfit model, so it is left as it is. "
                "Choose another name."
            )
        stale = filter_repo_objects(sorted(earlier - set(files)), allow_patterns=_MODEL_FILES)
        changes: list[Any] = [CommitOperationAdd(name, folder / name) for name in files]
        changes += [CommitOperationDelete(name) for name in stale]
        commit = api.create_commit(
            repository, changes, commit_message="Push a fewfit model", parent_commit=about.sha
        )
    if _holds_a_model(earlier):
        log.warning("Earlier versions stay in the history of %s, with all they held.", repository)
    if public and about.private:
        log.warning("%s was private, and stays so. Its settings can make it public.", repository)
    return Uploaded(str(url), commit.oid, bool(about.private))


def _api() -> Any:
    from huggingface_hub import HfApi, constants

    constants.HF_HUB_DISABLE_TELEMETRY = True
    return HfApi()


def _bar() -> type:
    """As fewfit's own bars: only on a terminal, and gone when it is done."""
    from huggingface_hub.utils import tqdm

    class Bar(tqdm):
        def __init__(self, *given: Any, **options: Any) -> None:
            super().__init__(*given, **options | {"disable": None, "leave": False})

    return Bar


def _files_now(api: Any, repository: str, revision: str | None) -> set[str] | None:
    """None if the hub gives no answer. Asked first, since a download would wait without end."""
    try:
        return _files(answered(lambda s: api.model_info(repository, revision=revision, timeout=s)))
    except Exception as error:
        if isinstance(error, FewfitError) or _status(error) in (401, 403, 404):
            raise
        log.warning("The hub cannot be reached (%s). Looking for an earlier copy.", _reason(error))
        return None


def _files(about: Any) -> set[str]:
    return {each.rfilename for each in about.siblings or ()}


def _holds_a_model(files: set[str]) -> bool:
    return {"model.json", "head.safetensors", "encoder-0/encoder.json"} <= files


def _no_model(repository: str) -> InputError:
    return InputError(f"{repository} holds no fewfit model. A network goes in `fit --backbone`.")


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(os.path.realpath(source), target)
    except OSError:
        shutil.copyfile(source, target)


@contextmanager
def _explained(repository: str, done: str) -> Iterator[None]:
    from huggingface_hub import errors

    start = f"{repository} cannot be {done}"
    try:
        yield
    except FewfitError:
        raise
    except errors.RevisionNotFoundError as error:
        raise InputError(f"{start}: it has no such branch, tag or commit.") from error
    except errors.HFValidationError as error:
        raise InputError(f"{start}: {_reason(error)}") from error
    except errors.LocalEntryNotFoundError as error:
        raise FewfitError(f"{start}, and there is no whole copy here. Connect once.") from error
    except Exception as error:
        if _status(error) not in (401, 403, 404):
            raise FewfitError(f"{start} ({_reason(error)}). Try again.") from error
        needs = "that may write to it" if done == "pushed" else "if it is private or gated"
        raise InputError(
            f"{start}. Check the name, and give a token {needs}: {_SIGN_IN}."
        ) from error


def _status(error: Exception) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _reason(error: Exception) -> str:
    return " ".join(str(error).split()) or type(error).__name__
