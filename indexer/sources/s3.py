"""Lists and opens objects in S3, or in any store that speaks its protocol, through pyarrow's file system.

Credentials come from the AWS environment variables and files of the process that reads. They are never
held here, so they cannot reach an index, a message or another machine.
"""

import os
import re
import secrets
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
from pyarrow import fs

from deixis.errors import UsageError
from deixis.indexer.sources.listing import PREFIX, S3_REQUESTS, Listing

_SCHEME = "s3://"
_ATTEMPTS = 5  # of each request, with the AWS client's exponential back-off, unless AWS_MAX_ATTEMPTS is set
_REFUSED = "ACCESS_DENIED|HTTP status 400"  # all that an answer to HEAD says of wrong or expired keys
_ADVICE = {
    "INVALID_ACCESS_KEY_ID": "the server does not know the key. Check AWS_ACCESS_KEY_ID, or AWS_PROFILE",
    "SIGNATURE_DOES_NOT_MATCH": "the secret key is wrong. Check AWS_SECRET_ACCESS_KEY, or AWS_PROFILE",
    "ExpiredToken|InvalidToken": "the session token has expired or is wrong. Renew AWS_SESSION_TOKEN",
    "REQUEST_TIME_TOO_SKEWED": "this machine's clock is too far from the server's",
    "ACCESS_DENIED during List": "access denied: the keys may not list this prefix (s3:ListBucket)",
    "ACCESS_DENIED during (Head|Get)": "access denied: the keys may not read this object (s3:GetObject)",
    "ACCESS_DENIED": "access denied: the keys may not write this object (s3:PutObject)",
    "NETWORK_CONNECTION": "the S3 server cannot be reached. Check the network and AWS_ENDPOINT_URL",
    "NO_SUCH_BUCKET": "no such bucket",
    "configured region|HTTP status 301": "the bucket is in another region. Set AWS_REGION",
}
_NO_KEYS = (
    ". Neither AWS_ACCESS_KEY_ID nor AWS_PROFILE is set; "
    "for an EC2 instance's own role, set AWS_EC2_METADATA_DISABLED=false"
)


def absolute(path: str) -> str:
    bucket, _, key = path[len(_SCHEME) :].partition("/")
    # The address is not repeated, as it may hold a secret.
    if not re.fullmatch(r"[\w.-]+", bucket, re.ASCII) or re.search(
        r"\?(.*&)?(x-amz-|\w*(key|token)\w*=)", key, re.I
    ):
        raise UsageError(
            "an S3 address is s3://BUCKET/PREFIX and no more. Credentials go in AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, and the server in AWS_ENDPOINT_URL"
        )
    return _SCHEME + "/".join(filter(None, [bucket, *key.split("/")]))


def reason(error: OSError) -> str:
    """Return the cause of a failed request, in words that say what to change."""
    if isinstance(error, FileNotFoundError):
        return "no such bucket, prefix or object"
    advice = next((advice for code, advice in _ADVICE.items() if re.search(code, str(error))), str(error))
    if "ACCESS_DENIED" in str(error) and os.environ.keys().isdisjoint(["AWS_ACCESS_KEY_ID", "AWS_PROFILE"]):
        return advice + _NO_KEYS
    return advice


def stat(path: str) -> tuple[int, int] | None:
    """Return an object's size and stamp, or None for a prefix."""
    key = _key(path)
    try:
        found = _client().get_file_info(key)
    except OSError as error:
        if not re.search(_REFUSED, str(error)):
            raise
        # Keys that are limited to `prefix/*` are refused HEAD for `prefix` itself, and by some servers for
        # any object that does not exist. A listing tells these cases from an object that may not be read.
        if _names_under(key) is not None:
            return None
        if _is_listed(key):
            raise
        raise FileNotFoundError(path) from error
    if found.type == fs.FileType.NotFound:
        raise FileNotFoundError(path)
    return _size_and_stamp(found) if found.is_file else None


def open_file(path: str) -> BinaryIO:
    try:
        return _client().open_input_file(_key(path))
    except OSError as error:
        if re.search(_REFUSED, str(error)):
            _check_keys(_key(path))
        raise


def check_writable(path: str) -> None:
    """Raise if the bucket or the keys are wrong, or the keys may not write this object. Nothing is written.

    The server is asked to copy a missing object there, and checks the keys' rights before it looks for that.
    Keys that may not learn what is missing are refused in any case, which counts only if the right is named.
    """
    key = _key(path)
    _names_under(key)
    missing = f"{key}.{secrets.token_hex(8)}"
    try:
        _client().copy_file(missing, key)
    except OSError as error:
        if "ACCESS_DENIED" in str(error) and ("s3:PutObject" in str(error) or _is_missing(missing)):
            raise


@contextmanager
def create_file(path: str) -> Iterator[BinaryIO]:
    """Write to a local file, then upload it. Closing a stream that was cut short would publish a part."""
    check_writable(path)
    with tempfile.TemporaryFile() as draft:  # it has no name, so a killed process leaves nothing
        with open(draft.fileno(), "wb", closefd=False) as file:
            yield file
        # The upload is one call, which Ctrl-C cannot interrupt. Mapping the file keeps memory flat.
        with (
            pa.memory_map(f"/dev/fd/{draft.fileno()}") as mapped,
            _client().open_output_stream(_key(path), compression=None) as upload,
        ):
            upload.write(mapped.read_buffer())


def walk(root: str, wanted: Callable[[str], bool], skip: Sequence[Path]) -> Iterator[Listing]:
    """List each wanted folder by itself. A recursive listing would hold a whole archive's names in memory."""
    pending = deque([""])
    with ThreadPoolExecutor(S3_REQUESTS) as pool:
        while pending:
            folders = [pending.popleft() for _ in range(min(len(pending), S3_REQUESTS))]
            for listing, inner in pool.map(lambda folder: _list(root, folder), folders):
                pending.extend(filter(wanted, inner))
                yield listing


def _list(root: str, folder: str) -> tuple[Listing, list[str]]:
    try:
        found = _client().get_file_info(fs.FileSelector(f"{_key(root)}/{folder}"))  # asks for every page
    except (OSError, pa.ArrowInvalid) as error:  # Arrow refuses keys with an empty part, such as a//b
        return Listing(folder, unreadable={"": reason(OSError(error))}), []
    files = {entry.base_name: _size_and_stamp(entry) for entry in found if entry.is_file}
    return Listing(folder, files, identity=PREFIX), sorted(
        f"{folder}{entry.base_name}/" for entry in found if not entry.is_file
    )


def _names_under(key: str) -> set[str] | None:
    """Return the names directly under `key/`, or None if there is no such prefix."""
    try:
        return {entry.base_name for entry in _client().get_file_info(fs.FileSelector(key))}
    except FileNotFoundError:
        return None
    except pa.ArrowInvalid as error:
        raise OSError(error) from error


def _is_listed(key: str) -> bool:
    """Return whether the keys can see an object in the listing of its folder."""
    folder, _, name = key.rpartition("/")
    with _ignoring_denial():
        return name in (_names_under(folder) or ())
    return False


def _is_missing(key: str) -> bool:
    """Return whether the server tells the keys that there is no such object."""
    with suppress(OSError):
        return _client().get_file_info(key).type == fs.FileType.NotFound
    return False


def _check_keys(key: str) -> None:
    """Raise the server's error if the keys are wrong or have expired, which a listing's answer spells out."""
    with _ignoring_denial():
        _names_under(key)


@contextmanager
def _ignoring_denial() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if "ACCESS_DENIED" not in str(error):
            raise


def _size_and_stamp(found: fs.FileInfo) -> tuple[int, int]:
    # Whole seconds, since a listing gives the time more finely than a request for one object does.
    return found.size, found.mtime_ns // 10**9


def _key(path: str) -> str:
    return absolute(path)[len(_SCHEME) :]


def _client() -> Any:
    settings = os.environ.get
    attempts = settings("AWS_MAX_ATTEMPTS", "")
    return _connect(
        settings("AWS_ENDPOINT_URL_S3") or settings("AWS_ENDPOINT_URL"),
        settings("AWS_REGION") or settings("AWS_DEFAULT_REGION"),
        int(attempts) if attempts.isdecimal() else _ATTEMPTS,
    )


@cache
def _connect(endpoint: str | None, region: str | None, attempts: int) -> Any:
    # Left to itself, the AWS client asks the cloud's metadata address for a region and for credentials.
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    return fs.S3FileSystem(
        endpoint_override=endpoint,
        region=region,
        retry_strategy=fs.AwsStandardS3RetryStrategy(max(attempts, 1)),
        connect_timeout=5,
        request_timeout=60,
    )
