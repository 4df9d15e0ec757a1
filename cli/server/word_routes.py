"""The routes that list taught words and save one. Saving is the server's only write."""

import math
import os
import time
from collections import deque

from anyio import Lock, to_thread
from fastapi import APIRouter, Depends, Request, Response
from pydantic import Field, field_validator

from deixis.cli.server.access import Access
from deixis.cli.server.examples import Examples
from deixis.cli.server.refusals import RefusedError
from deixis.cli.server.repeated_values import refuse_repeated_fields
from deixis.cli.server.responses import json_response
from deixis.cli.server.schema import Likes, RequestModel
from deixis.errors import UsageError
from deixis.indexer.store.layout import WORDS_FOLDER
from deixis.query.engine import Engine
from deixis.query.teaching.lexicon import TaughtWord
from deixis.query.teaching.names import plain_name
from deixis.query.teaching.teacher import Existing, WordExistsError, is_english

SAVES_A_MINUTE = 20
MAX_WORDS = 1_000  # past which only the command line adds one, so that a visitor cannot fill the disk


class NewWord(RequestModel):
    name: str = Field(examples=["biscuit tin"])
    like: Likes = Field([])
    unlike: Likes = Field([])
    existing: Existing = Field("refuse", description="What to do with the examples of a word of this name.")
    redefine: bool = Field(False, description="Save it even if queries already give the name a meaning.")

    @field_validator("name")
    @classmethod
    def _as_matched(cls, name: str) -> str:
        try:
            return plain_name(name)
        except UsageError as error:
            raise ValueError(str(error)) from error


def why_read_only(engine: Engine, access: Access, name: str | None = None) -> str | None:
    """Return why a word, or with no name a new one, cannot be saved. Return None if it can."""
    if not access.writable:
        return "This server is read-only. Whoever runs it can allow saving with `deixis serve --writable`."
    index = engine.lexicon.home_of(name)
    words = index / WORDS_FOLDER
    if not os.access(words if words.exists() else index, os.W_OK):
        return f"The index in {index} is read-only, so no word can be saved in it."
    return None


def routes(engine: Engine, access: Access, examples: Examples) -> APIRouter:
    router, saving = APIRouter(prefix="/words", tags=["words"]), Lock()
    recent = deque[float](maxlen=SAVES_A_MINUTE)

    async def guard(request: Request) -> None:
        if not _is_same_origin(request):
            raise RefusedError("forbidden", "a word can be saved only from this server's own page")
        # A form on another site can post plain text, and cannot post JSON.
        if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise RefusedError("not_json", "a word must be sent as application/json")

    def count_attempt() -> None:
        now = time.monotonic()
        if len(recent) == recent.maxlen and (wait := math.ceil(recent[0] + 60 - now)) > 0:
            detail = f"words can be saved {SAVES_A_MINUTE} times a minute. Try again in {wait} seconds"
            raise RefusedError("too_fast", detail, headers={"retry-after": str(wait)})
        recent.append(now)

    def save(word: NewWord) -> TaughtWord:
        if reason := why_read_only(engine, access, word.name):
            raise RefusedError("read_only", reason)
        count_attempt()
        if word.name not in (known := engine.lexicon.words()):
            if len(known) >= MAX_WORDS:
                raise UsageError(
                    f"the server saves no more than {MAX_WORDS:,} words; `deixis teach` adds more"
                )
            if not word.redefine and (meaning := _present_meaning(engine, word.name)):
                detail = f'"{word.name}" is already {meaning}. Saving would change it for all who search here'
                raise RefusedError("word_is_english", detail, "name")
        try:
            return engine.teach(word.name, examples.marks(word.like, word.unlike), word.existing)
        except WordExistsError as error:
            raise RefusedError("word_exists", str(error), "name") from error

    @router.get("", response_model=list[TaughtWord])
    def words() -> Response:
        """The words that the indexes have been taught."""
        return json_response(engine.lexicon.summaries())

    @router.post(
        "", response_model=TaughtWord, dependencies=[Depends(guard), Depends(refuse_repeated_fields)]
    )
    async def save_word(word: NewWord) -> Response:
        """Learns a word from right and wrong examples, and keeps it in the index."""
        async with saving:
            return json_response(await to_thread.run_sync(save, word))

    return router


def _is_same_origin(request: Request) -> bool:
    """Return whether a browser vouches that the page is this server's own, or the sender is no browser.

    Browsers send Sec-Fetch-Site only over HTTPS and to loopback, and Origin with every POST.
    """
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        return site == "same-origin"
    if origin := headers.get("origin"):
        hosts = {headers.get(name, "").lower() for name in ("host", "x-forwarded-host")} - {""}
        return origin.lower().partition("://")[2] in hosts
    return "cookie" not in headers


def _present_meaning(engine: Engine, name: str) -> str | None:
    """Return what queries take a name for until it is taught, if anything."""
    kinds = {"person": "a person's name", "place": "a place", "camera": "a camera", "date": "a date"}
    for tag in engine.read(name).tags:
        if tag.kind in kinds and tag.text.lower() == name:
            return f"{kinds[tag.kind]} in this archive"
    return "English" if is_english(name) else None
