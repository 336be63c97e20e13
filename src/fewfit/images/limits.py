"""The largest inputs that are read. Each is checked from a header, before any work."""

MAX_PIXELS = 300_000_000
MAX_VALUE_BYTES = 640_000_000  # of deep images and stacks: a 102-megapixel camera's 16 bits fit
MAX_PROFILE_BYTES = 32_000_000  # a PNG's colour profile or text, unpacked
MAX_FILE_BYTES = 2_000_000_000
MAX_TABLE_BYTES = 200_000_000
MAX_ARCHIVE_MEMBERS = 2_000_000
MAX_ARCHIVE_BYTES = 500_000_000_000  # unpacked
# Photos barely shrink in a zip. Past a gigabyte, this much shrinking means padding.
MAX_ARCHIVE_RATIO = 200
RATIO_APPLIES_FROM_BYTES = 1_000_000_000
