"""The on-disk format of an index: its files, its LMDB tables, and their keys and values.

    folder path -> folder id;  folder id + name -> number;  content hash -> number -> record, cells

Each distinct content has a *number*, which ascends and is never used again. Numbers and folder ids are
big-endian in keys, so that new entries land at the end of their tables. Paths are bytes throughout.
Each moment of a video has a number too: see `videos`.

FORMAT stands for the meaning of every stored byte, those of `models.record` included. It must rise, with a
step in `migration`, when a stored byte changes its meaning. Adding something needs neither:

- A table is added by naming it in `Table`. It reads as empty until the next commit creates it, and copies
  and erasure take it along. One that is keyed by number also goes in `BY_NUMBER`, to be pruned with its
  photo. A missing entry must mean "not computed yet", so that the next run can fill it in, as for cells.
- A field is added to a JSON value by giving it a default where it is read.
"""

import hashlib
import struct
import zlib
from typing import Literal, get_args

import numpy as np

FORMAT = 2

WORDS_FOLDER = "words"  # a file for each taught word
STORE_FILE = "store.lmdb"
STORE_LOCK = f"{STORE_FILE}-lock"  # LMDB's own table of readers
DRAFT_FILE = "store.lmdb.new"  # renamed once it is whole
DRAFT_LOCK = f"{DRAFT_FILE}-lock"  # follows the draft into place
WRITER_LOCK = "writer.lock"  # held for a whole command
COMMIT_LOCK = "commit.lock"  # held for one commit
SNAPSHOT_LOCKS = ("even.lock", "odd.lock")  # held for one read, of a commit with an even or an odd number
MUTEX_LOCK = "mutex.lock"  # held while LMDB takes a mutex in STORE_LOCK

Table = Literal[
    "meta",  # name -> JSON: format, backbones, heads, id, and the counters
    "roots",  # shortened path -> JSON: the path, and what its last scan found
    "folder_ids",  # shortened path -> folder id
    "folders",  # folder id -> path
    "files",  # file key -> FILE, then the name if the key had to shorten it
    "failures",  # file key -> why it could not be indexed
    "hashes",  # SHA-256 of the file, or a moment's id -> number
    "photos",  # number -> PHOTO
    "records",  # number -> REGION_PART
    "cells",  # number -> CELL_PART, then its CRC; absent until the cells have been computed
    "paths",  # number + file key -> nothing: the files that hold a content
    "places",  # number // CHUNK -> PLACE rows, one for each of those files
    "pixels",  # number -> SHA-256 of the decoded picture; absent until it has been computed
    "pixel_hashes",  # that hash -> the latest number to have it
    "metadata",  # file key -> METADATA, the JSON of a `Metadata`, then the CRC; absent until it has been read
    "postings",  # the inverted index of `metadata`: see `postings`
    "terms",  # the distinct values of `metadata`, with their counts
    "times",  # number // CHUNK -> a SECOND for each number: the time of day of its capture
    "moments",  # number -> MOMENT; absent for a photo
    "videos",  # SHA-256 of the file -> the NUMBERS of its moments, in time order; absent until all are stored
    "spans",  # SHA-256 of the file + SPAN -> the NUMBERS of the span's moments, while a video is unfinished
]
TABLES: tuple[Table, ...] = get_args(Table)
BY_NUMBER: tuple[Table, ...] = ("photos", "records", "cells", "pixels", "moments")  # all that one photo has
METADATA_TABLES: tuple[Table, ...] = ("metadata", "postings", "terms", "times")  # all can be read again

# In `meta`: false only while nothing has been deleted from this file. LMDB leaves what is deleted in free
# pages, in the unused parts of others, and in the keys of its branch pages.
REMNANTS = "remnants"

ID = struct.Struct(">I")
FILE = struct.Struct("<QQI")  # size, the source's change stamp, number
PHOTO = struct.Struct("<32sII")  # hash, day of capture (an ordinal; 0 if unknown), CRC-32 of `records`
CRC = struct.Struct("<I")
SIZE = struct.Struct("<II")  # the width and height with which a record starts
METADATA = struct.Struct("<QII")  # the stamp of the file's sidecars, and the photo's width and height
MOMENT = struct.Struct("<32sdd")  # the video's hash, the moment's time, and the video's length, in seconds
SPAN = struct.Struct(">dd")  # its start and its end, in seconds
NUMBERS = np.dtype(">u4")  # an array of `ID`s
UNREAD_SIDECARS, NO_SIDECARS = 0, 1  # in place of that stamp
FAILED = 0xFFFFFFFF  # in place of a number

# Filters read these columns whole. That takes milliseconds where a walk over the files takes a second.
PLACE = np.dtype([("number", "<u4"), ("folder", "<u4"), ("day", "<u4")])
SECOND = np.dtype("<u4")
CHUNK = 1020  # rows that fill three pages

KEY_PREFIX = 440  # LMDB's keys stop at 511 bytes


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def with_crc(value: bytes) -> bytes:
    return value + CRC.pack(zlib.crc32(value))


def shorten(name: bytes) -> bytes:
    """Return a key for a name or path of any length, which sorts as its first KEY_PREFIX bytes do."""
    return name if len(name) <= KEY_PREFIX else name[:KEY_PREFIX] + digest(name)


def folder_key(folder: bytes) -> bytes:
    """Return a folder's key. Its final slash makes it a prefix of its subfolders' keys, and never empty."""
    return shorten(folder + b"/")


def file_name(key: bytes, value: bytes) -> bytes:
    """Return the whole name in an entry of the `files` table."""
    return value[FILE.size :] or key[ID.size :]
