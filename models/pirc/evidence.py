"""The columns of evidence that PIN and PRN read about a phrase's proposal. Each is of order one.

Trained networks depend on these columns, so a change to them takes new `heads.VERSIONS` for both.
"""

from enum import IntEnum


class Evidence(IntEnum):
    """The phrase's *name* includes its attributes ("red car"), and its *noun* does not ("car")."""

    # The detector's logits for the proposal's region.
    DETECTOR = 0  # for the name
    DETECTOR_LAG = 1  # the same, less the best of any region in the photo
    DETECTOR_BEST = 2  # that best
    NOUN_LAG = 3
    PLURAL_LAG = 4  # for a plural as it was typed
    DETECTOR_ATTRIBUTE = 5  # the name's less the noun's
    DETECTOR_MARGIN = 6  # the noun's less the best rival noun's
    SALIENCE = 7
    CATEGORY = 8  # PIN's stored log-odds for the phrase's category
    # Cosines with the spatial fragments under the proposal's box. They are zero if the photo has none.
    FRAGMENT = 9  # the name's, less the average noun's
    FRAGMENT_MARGIN = 10  # the name's, less the best rival noun's
    FRAGMENT_NOUN_MARGIN = 11
    FRAGMENT_ATTRIBUTE = 12  # the name's less the noun's
    FRAGMENT_LAG = 13  # the name's, less that of its best cell
    FRAGMENT_CONTRAST = 14  # the name's, less that of its average cell
    FRAGMENT_BEST_MARGIN = 15  # the best margin of any cell
    HAS_FRAGMENTS = 16
    # Cosines with the whole photo. They are zero for a phrase that was given by an example.
    SCENE = 17
    SCENE_ATTRIBUTE = 18
    SCENE_AVERAGE_NOUN = 19
    HAS_TEXT = 20
    HAS_ATTRIBUTE = 21
    IS_STUFF = 22  # the box is the extent of the phrase's cells, and no region of the detector


FRAGMENT_COLUMNS = slice(Evidence.FRAGMENT, Evidence.HAS_FRAGMENTS + 1)
TEXT_COLUMNS = slice(Evidence.FRAGMENT, Evidence.HAS_TEXT + 1)


class GroupEvidence(IntEnum):
    """The further columns of grounding, where a proposal may be the union of several regions."""

    WEAKEST_MEMBER = len(Evidence)
    BEST_OUTSIDE = len(Evidence) + 1
    LOG_MEMBERS = len(Evidence) + 2
    LOG_HELD = len(Evidence) + 3  # the evidence of all the regions that lie inside it
