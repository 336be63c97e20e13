"""Learning, from the training images, how deep values and bands become 8-bit colour."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import repeat
from statistics import median

import numpy as np
from PIL import Image

from fewfit.errors import InputError, UnreadableImageError
from fewfit.images import depth
from fewfit.images.bands import bands_for, clipped_share
from fewfit.images.boxes import photo_of
from fewfit.images.depth import Spread
from fewfit.images.formats import PREFIX_BYTES, format_of
from fewfit.images.pixels import DEEP_FORMATS, open_file, values_in_memory
from fewfit.images.preprocessing import Scale
from fewfit.images.sources import Source, fetched, open_binary, photos_of, reading, source_name
from fewfit.images.tiff import UnreadableStackError
from fewfit.images.values import Values

_STRAY_SHARE = 0.1  # more images than this are a kind of their own
# In spans of the other images. Four more bits reach 15 spans out, and two more reach 3.
_STRAY_REACH = 2.5
_CLIPPED_SHARE = 0.1  # of a typical new image's values
_CRUSHED_SHARE = 1 / 12  # of the model's range; 12 bits fill a sixteenth of 16


def learn_scale(sources: Sequence[Source], labels: Sequence[str] | None = None) -> Scale:
    """One scale for a set, so that its images keep their differences in brightness.

    A few files far from the rest do not set it, unless by their `labels` they are a whole class.
    """
    photos: dict[object, tuple[Source, str]] = {}
    for source, label in zip(sources, labels or repeat(""), strict=False):
        photo = photo_of(source)
        photos.setdefault(source_name(photo) or id(photo), (photo, label))
    kinds: dict[int, list[tuple[str, list[Spread]]]] = defaultdict(list)  # by bands; 0 for colour
    failures = []
    for source, label in photos.values():
        try:
            with reading():
                if values := _values(source, stacks=True):
                    count = values.array.shape[2] * values.is_bands
                    planes = [values.band(number) for number in range(count)] or [values]
                    kinds[count].append((label, [depth.measure(plane) for plane in planes]))
        except UnreadableStackError as error:
            failures.append(f"{source_name(source)}: {error}")
        except UnreadableImageError:
            continue  # it is reported when it is decoded
    if 2 * len(failures) >= len(photos) > 0:
        raise InputError(f"Most images are stacks that cannot be read. {failures[0]}.")
    count = max(filter(None, kinds), key=lambda each: len(kinds[each]), default=0)
    if count and 2 * len(kinds[count]) > len(photos) - len(failures):
        ranges = [depth.shared_range(_typical(kinds[count], band)) for band in range(count)]
        return Scale(bands=bands_for(ranges))
    if 2 * sum(len(kinds[each]) for each in kinds if each) > len(photos):
        counts = ", ".join(str(each) for each in sorted(kinds) if each)
        raise InputError(
            f"The images are stacks of {counts} bands or pages, and no number holds for most of "
            "them. Save each with the same bands, or mark the pages as depth or time."
        )
    # Among ordinary pictures, a stack is read as its first page.
    spreads = _typical([each for kind in kinds.values() for each in kind], 0)
    if all(spread.eight_bit_white for spread in spreads):
        return Scale()
    return Scale(value_range=depth.shared_range(spreads))


def check_same_scale(scale: Scale, sources: Iterable[Source]) -> None:
    """Refuse new images that a model's scale would clip, or would leave black."""
    ranges = [band.value_range for band in scale.bands or ()]
    ranges += [scale.value_range] if scale.value_range else []
    if not ranges or not (measured := list(_measured(scale, sources))):
        return
    low, high = min(each[0] for each in ranges), max(each[1] for each in ranges)
    new_low, new_high = min(e.low for _, e in measured), max(e.high for _, e in measured)
    if median(share for share, _ in measured) > _CLIPPED_SHARE:
        fate = "be clipped"
    elif len(measured) > 2 and new_high - low < _CRUSHED_SHARE * (high - low):
        fate = "be nearly black"
    else:
        return
    raise InputError(
        f"The new images have values from {new_low:g} to {new_high:g}. In the model's range, "
        f"{low:g} to {high:g}, they would {fate}. Save them at the scale of the first images, "
        "or fit a new model on all the images."
    )


def _measured(scale: Scale, sources: Iterable[Source]) -> Iterator[tuple[float, Spread]]:
    for source in photos_of(sources):
        with suppress(UnreadableImageError), reading():
            values = _values(source, stacks=bool(scale.bands))
            if values and not (spread := depth.measure(values)).eight_bit_white:
                yield clipped_share(values, scale), spread


def _values(source: Source, stacks: bool) -> Values | None:
    """None for an 8-bit picture, whose pixels are not read."""
    photo = fetched(photo_of(source))
    if isinstance(photo, Image.Image | np.ndarray):
        found: object = values_in_memory(photo, stacks)
    else:
        with open_binary(photo) as file:
            may_be_deep = format_of(file.read(PREFIX_BYTES)) in DEEP_FORMATS
            file.seek(0)
            found = may_be_deep and open_file(file, stacks)
    return found if isinstance(found, Values) and not found.is_eight_bit_picture else None


def _typical(images: list[tuple[str, list[Spread]]], band: int) -> list[Spread]:
    """One band's spreads, less those of stray files."""
    labels, spreads = [label for label, _ in images], [each[band] for _, each in images]
    if len(spreads) < 4:
        return spreads
    few = max(1, int(_STRAY_SHARE * len(spreads)))
    low = sorted(spread.inner_low for spread in spreads)[few]
    high = sorted(spread.inner_high for spread in spreads)[-1 - few]
    reach = _STRAY_REACH * (high - low) or np.inf
    is_far = [e.inner_low < low - reach or e.inner_high > high + reach for e in spreads]
    sizes = Counter(labels)
    far = Counter(label for label, each in zip(labels, is_far, strict=True) if each)
    rows = zip(labels, spreads, is_far, strict=True)
    return [spread for label, spread, out in rows if not out or 2 * far[label] > sizes[label]]
