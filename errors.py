"""The errors whose message is written for the user. Any other exception is a bug."""


class DeixisError(Exception):
    """The job cannot be done. The message names the cause and what to do about it."""


class UsageError(DeixisError):
    """The request itself is wrong: a malformed query, or an option past its limit."""


class GpuError(DeixisError):
    """A GPU cannot do the work, whatever the input. The message is the cause."""
