"""Errors meant for users. Messages are one line, name the cause and hold no user text."""


class ModstreamError(Exception):
    """A mistake that the user can fix; commands print it without a traceback."""


class BundleError(ModstreamError):
    """A model bundle is missing, damaged or of an unknown format."""


class InputError(ModstreamError):
    """A file, record or argument cannot be used as given."""


class ScorerUnavailableError(ModstreamError):
    """The model cannot answer now. No text is at fault, so the same call may work later."""
