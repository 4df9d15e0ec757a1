"""How a photo is fitted to a tower's square input."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Resizing:
    side: int
    cubic: bool  # bicubic interpolation, or else bilinear
    padded: bool  # padded at the right and the bottom, or else stretched

    def extent(self, width: int, height: int) -> tuple[int, int]:
        """The width and height that a photo of this shape covers in the square."""
        if not self.padded:
            return self.side, self.side
        scale = self.side / max(width, height)
        return max(round(width * scale), 1), max(round(height * scale), 1)
