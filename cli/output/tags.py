"""A query's tags in words: what was taken for a name, a place or a date."""

from deixis.query.graph import Query, Tag

_MOST_VALUES = 5


def tag_notes(query: Query) -> list[str]:
    """Return a line for each tag of the first reading, and one for each other reading."""
    lines = [_described(tag, ":") for tag in query.tags]
    lines = [line[0].upper() + line[1:] for line in lines]
    for other in query.alternatives:
        shown = [f'a photo that shows "{other.scene}"'] * bool(other.scene)
        lines.append(f"Or: {', '.join([*shown, *map(_described, other.tags)])}")
    return lines


def unmet_tags(query: Query | None) -> str | None:
    """Return what to say when no photo has the tags that a query requires, or None if it requires none."""
    required = [_described(tag) for tag in query.tags if tag.required] if query else []
    return f"No photo that was searched matches all of: {', '.join(required)}." if required else None


def _described(tag: Tag, colon: str = "") -> str:
    if tag.kind in ("words", "text"):
        values = f'"{" ".join(tag.values)}"'
    else:
        more = len(tag.values) - _MOST_VALUES
        values = " or ".join([*tag.values[:_MOST_VALUES], *[f"{more:,} more"] * (more > 0)])
    return f"{'without ' * tag.negated}{'also as ' * (not tag.required)}{tag.kind}{colon} {values}"
