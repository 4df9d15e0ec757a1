"""The limits on a request. Each is checked before any model or index is opened."""

from deixis.errors import UsageError
from deixis.models.record import REGIONS

MAX_QUERY_LENGTH = 1_000  # characters
MAX_PHRASES = 24
MAX_COUNT = REGIONS  # a photo is stored as this many regions, so no more things can be counted
MAX_EXAMPLES = 200  # photos to be like, and photos to be unlike, in a request to the server
MAX_K = 10_000


def check_text(text: str) -> None:
    if len(text) > MAX_QUERY_LENGTH:
        raise UsageError(f"the query has {len(text):,} characters; the limit is {MAX_QUERY_LENGTH:,}")
    if not text.strip():
        raise UsageError('the query is empty; try something like "a dog left of a bicycle"')


def check_phrases(count: int) -> None:
    if count > MAX_PHRASES:
        raise UsageError(f"the query names {count} things; the limit is {MAX_PHRASES}")


def check_count(count: int, phrase: str) -> None:
    if count > MAX_COUNT:
        raise UsageError(
            f"{phrase!r} cannot be counted: the limit is {MAX_COUNT} things in a photo; "
            'for more, write "many" or "a crowd of"'
        )


def check_k(k: int) -> None:
    if not 1 <= k <= MAX_K:
        raise UsageError(f"k must be from 1 to {MAX_K:,}, not {k:,}")
