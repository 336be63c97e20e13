"""Unpacking a tar archive, once, into the store. Zips are read in place."""

import gzip
import hashlib
import tarfile
import zlib
from pathlib import Path

from fewfit.datasets.arrays import file_stamp
from fewfit.errors import InputError
from fewfit.files import replacing_folder, store_folder
from fewfit.images import limits
from fewfit.progress import log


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
    plausible = limits.MAX_ARCHIVE_RATIO * archive.stat().st_size
    room = min(limits.MAX_ARCHIVE_BYTES, max(limits.RATIO_APPLIES_FROM_BYTES, plausible))
    total = 0
    try:
        with tarfile.open(archive) as tar:
            for count, member in enumerate(tar, start=1):
                total += member.size
                if total > room or count > limits.MAX_ARCHIVE_MEMBERS:
                    raise InputError(
                        f"{archive} holds over {room / 1e9:,.0f} GB or over "
                        f"{limits.MAX_ARCHIVE_MEMBERS:,} files, the limit for an archive of its "
                        "size. Unpack it yourself and give the folder."
                    )
                # With no link ever made, no later member can be led out of the folder.
                if member.isfile():
                    tar.extract(member, folder, set_attrs=False, filter="data")
                elif member.issym() or member.islnk():
                    log.info("Skipped %s in %s: it is a link.", member.name, archive)
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"Cannot unpack {archive}: {error}. Get a sound copy of it.") from error
