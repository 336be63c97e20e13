"""Unpacking a tar archive, once, into the store. Zips are read in place."""

import hashlib
import tarfile
import zlib
from pathlib import Path

from fewfit.datasets.arrays import file_stamp
from fewfit.errors import InputError
from fewfit.files import replacing_folder, store_folder
from fewfit.progress import log

# ImageNet's 1.3 million training images take 150 GB.
MAX_UNPACKED_BYTES = 200 * 10**9
MAX_MEMBERS = 2_000_000


def unpacked(archive: Path) -> Path:
    """A folder with the archive's files. A changed archive is unpacked again."""
    stamp = hashlib.sha256(file_stamp(archive).encode()).hexdigest()[:16]
    folder = store_folder() / "unpacked" / f"{archive.name}-{stamp}"
    if not folder.is_dir():
        log.info("Unpacking %s into %s", archive, folder)
        with replacing_folder(folder) as staged:
            _unpack(archive, staged)
    return folder


def _unpack(archive: Path, folder: Path) -> None:
    total = 0
    try:
        with tarfile.open(archive) as tar:
            for count, member in enumerate(tar, start=1):
                total += member.size
                if total > MAX_UNPACKED_BYTES or count > MAX_MEMBERS:
                    raise InputError(
                        f"{archive} holds over {MAX_UNPACKED_BYTES // 10**9} GB or over "
                        f"{MAX_MEMBERS:,} files. Unpack it yourself and give the folder."
                    )
                # With no link ever made, no later member can be led out of the folder.
                if member.isfile():
                    tar.extract(member, folder, set_attrs=False, filter="data")
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot unpack {archive}: {error}. Get a sound copy of it.") from error
