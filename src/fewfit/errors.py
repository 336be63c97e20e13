"""The errors that fewfit raises on purpose."""


class FewfitError(Exception):
    """A job failed for a reason that the message explains. The command line exits with 1."""


class InputError(FewfitError, ValueError):
    """The user's input is at fault: the message names the cause and the mend. Exit status 2."""


class UnreadableImageError(InputError):
    """One image cannot be decoded. The message is the reason alone, without the path."""


class WeightsUnavailableError(InputError):
    """A network's pretrained weights are neither cached nor downloadable."""


class MissingExtraError(InputError, ImportError):
    """A job needs an optional part of the install. The message gives its install line."""
