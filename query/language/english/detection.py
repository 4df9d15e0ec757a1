"""Whether a query is English. The detector reads only English, and the whole-photo model many languages."""

from collections.abc import Sequence

from deixis.query.language.english.lexicon import word_set
from deixis.query.language.tagger import shipped_tagger
from deixis.query.language.words import PAUSE

_ENGLISH = word_set("""
    the and with without left right above below under behind beside between near next front but not exactly
""")
_SHARED = word_set("a an at by in is no of on or to")  # English, unless other words say otherwise
_FOREIGN = word_set("""
    al au auf avec che com con das de dei del dem den der des du ein eine einem einer een el em en est et het
    il im la las le les los med mit na och og op pa på que sobre sous su sul sur um uma un una und une uno y
""")


def is_english(words: Sequence[str]) -> bool:
    """A rare English noun is as unknown as a foreign one, so the words around it decide."""
    plain = [word for word in words if word != PAUSE and not word.isdigit()]
    unknown = [word for word in plain if shipped_tagger().habits(word) is None]
    if not unknown or not _ENGLISH.isdisjoint(plain):
        return True
    if not _FOREIGN.isdisjoint(plain):
        return len(unknown) * 3 < len(plain) - len(_FOREIGN.intersection(plain))
    known = sum(len(word) > 2 for word in plain) - sum(len(word) > 2 for word in unknown)
    if all(word.isascii() for word in unknown) and (len(unknown) == 1 or not _SHARED.isdisjoint(plain)):
        return True
    return known >= len(unknown)
