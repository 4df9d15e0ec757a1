"""The phrases' colours. A phrase has the same one in the terminal, in drawings and in the page."""

# All light enough for dark lettering, and the first few differ to colour-blind eyes too.
COLOURS = ("#ffc233", "#4cc9f0", "#ff7eb3", "#6ee7a0", "#b9a3ff", "#ff9457", "#d4ef5a", "#e8e2d6")
INK = "#16161a"


def colour(phrase_index: int) -> str:
    return COLOURS[phrase_index % len(COLOURS)]
