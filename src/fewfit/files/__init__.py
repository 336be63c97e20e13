"""Our files: where they are kept, read with care, and written so that nothing is lost."""

from fewfit.files.locking import locked
from fewfit.files.outputs import check_output, check_outside, contents, is_litter
from fewfit.files.places import feature_cache_folder, inside, read_versioned, store_folder
from fewfit.files.replacing import replacing_file, replacing_folder

__all__ = [
    "check_output",
    "check_outside",
    "contents",
    "feature_cache_folder",
    "inside",
    "is_litter",
    "locked",
    "read_versioned",
    "replacing_file",
    "replacing_folder",
    "store_folder",
]
