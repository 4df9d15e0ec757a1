"""The metadata of a photo, as it is stored and as hits carry it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

LEVEL_SEPARATOR = "|"  # between the levels of a nested keyword
MAX_LEVELS = 16


@dataclass(frozen=True)
class NamedRegion:
    """A part of a photo that was given a name, which is usually a face."""

    name: str
    box: tuple[float, float, float, float]  # x0, y0, x1, y1 in fractions of the upright photo


@dataclass(frozen=True)
class Metadata:
    """What a photo's files say of it. The text is the user's own, so escape it wherever it is shown."""

    taken: str | None = None  # ISO time, by the camera's clock; only the day if no time is known
    title: str | None = None
    caption: str | None = None
    keywords: tuple[str, ...] = ()  # a nested one is a path, such as "Animals|Dogs"
    people: tuple[str, ...] = ()  # with or without a region
    regions: tuple[NamedRegion, ...] = ()
    rating: int | None = None  # 1 to 5 stars, 0 for none, and -1 for rejected
    camera: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    town: str | None = None
    region: str | None = None  # a state or a province
    country: str | None = None
    other_places: tuple[str, ...] = ()  # a landmark, a district, or another name for one of the three above

    @property
    def time(self) -> datetime | None:
        """The time of capture. It is midnight if only the day is known."""
        return datetime.fromisoformat(self.taken) if self.taken else None

    @property
    def places(self) -> tuple[str, ...]:
        """Every name of where the photo was taken."""
        return tuple(filter(None, (self.town, self.region, self.country, *self.other_places)))

    def as_dict(self) -> dict[str, Any]:
        """Return the fields as `COLUMNS` describes them, at a fraction of the cost of `asdict`."""
        return vars(self) | {"regions": [vars(region) for region in self.regions]}

    def to_json(self) -> bytes:
        """Return the fields that have a value, as JSON."""
        filled = {name: value for name, value in vars(self).items() if value not in (None, ())}
        return json.dumps(filled, default=vars, ensure_ascii=False, separators=(",", ":")).encode()

    @classmethod
    def from_json(cls, data: bytes) -> "Metadata":
        values: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in json.loads(data).items()
            if name in COLUMNS
        }
        values["regions"] = tuple(NamedRegion(r["name"], tuple(r["box"])) for r in values.get("regions", ()))
        return cls(**values)


# Each field's type in a table, where `[type]` is a list and `{name: type}` an object.
COLUMNS: dict[str, Any] = {
    **dict.fromkeys(("taken", "title", "caption"), str),
    **{"keywords": [str], "people": [str], "regions": [{"name": str, "box": [float]}]},
    **{"rating": int, "camera": str, "latitude": float, "longitude": float},
    **{"town": str, "region": str, "country": str, "other_places": [str]},
}


def merge(copies: Sequence[Metadata]) -> Metadata:
    """Return one photo's metadata from that of its copies: all their tags, and the best of their ratings.

    Any other field comes from the first copy that has it.
    """
    if len(copies) == 1:
        return copies[0]
    merged: dict[str, Any] = {}
    for field in fields(Metadata):
        values = [value for copy in copies if (value := getattr(copy, field.name)) is not None]
        if field.default == ():
            merged[field.name] = tuple(dict.fromkeys(item for items in values for item in items))
        elif values:
            merged[field.name] = max(values) if field.name == "rating" else values[0]
    return Metadata(**merged)
