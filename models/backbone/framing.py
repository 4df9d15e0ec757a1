"""How a photo is fitted to a tower's square input."""

from dataclasses import dataclass

PADDING = 128  # the grey that OWLv2 was trained with


@dataclass(frozen=True)
class Framing:
    side: int
    cubic: bool  # else linear
    padded: bool  # at the right and bottom, as OWLv2 does; the others stretch

    def extent(self, width: int, height: int) -> tuple[int, int]:
        """The width and height that a photo of this shape covers in the square."""
        if not self.padded:
            return self.side, self.side
        scale = self.side / max(width, height)
        return max(round(width * scale), 1), max(round(height * scale), 1)
