"""Pictures of a screen, and the way from their pixels back to it."""

import io
import math
from typing import TYPE_CHECKING

from PIL import Image

from fleet.core.errors import UsageError
from fleet.desktop.screen import Area, Point, Screen

if TYPE_CHECKING:
    from mss.screenshot import ScreenShot

# The API shrinks a larger picture, and the model's coordinates would then be off.
_LONGEST_EDGE = 1568
_MOST_PIXELS = 1_150_000
_MOST_MAGNIFICATION = 4


def fitted(width: int, height: int, most: float = 1) -> tuple[int, int]:
    """The largest size of this shape that a model takes as it is, up to `most` times this one."""
    scale = min(most, _LONGEST_EDGE / max(width, height), math.sqrt(_MOST_PIXELS / width / height))
    return max(1, int(width * scale)), max(1, int(height * scale))


class View:
    """A screen as its picture shows it."""

    def __init__(self, bounds: Area) -> None:
        self.bounds = bounds
        self.width, self.height = fitted(bounds.width, bounds.height)

    def point(self, x: int, y: int) -> Point:
        """The middle of what this pixel shows."""
        self._check(x, y, f"The point ({x}, {y}) is")
        return self._on_screen(x + 0.5, y + 0.5)

    def area(self, x: int, y: int, width: int, height: int) -> Area:
        subject = f"The area of {width}x{height} at ({x}, {y}) reaches"
        self._check(x, y, subject)
        self._check(x + width - 1, y + height - 1, subject)
        start, end = self._on_screen(x, y), self._on_screen(x + width, y + height)
        return Area(*start, end.x - start.x, end.y - start.y)

    def _on_screen(self, x: float, y: float) -> Point:
        left, top, width, height = self.bounds
        return Point(left + int(x * width / self.width), top + int(y * height / self.height))

    def _check(self, x: int, y: int, subject: str) -> None:
        if not (0 <= x < self.width and 0 <= y < self.height):
            raise UsageError(
                f"{subject} outside the picture, where x is 0 to {self.width - 1} "
                f"and y is 0 to {self.height - 1}."
            )


def from_mss(shot: "ScreenShot") -> Image.Image:
    return Image.frombytes("RGB", shot.size, shot.raw, "raw", "BGRX")


def of_screen(screen: Screen, bounds: Area) -> Image.Image:
    # Hamming keeps text as sharp as bicubic does, in half the time.
    return screen.grab(bounds).resize(fitted(bounds.width, bounds.height), Image.Resampling.HAMMING)


def of_area(screen: Screen, area: Area) -> Image.Image:
    size = fitted(area.width, area.height, _MOST_MAGNIFICATION)
    return screen.grab(area).resize(size, Image.Resampling.BICUBIC)


def as_png(image: Image.Image) -> bytes:
    png = io.BytesIO()
    # A model pays by the pixel, so harder compression would only cost time.
    image.save(png, "PNG", compress_level=1)
    return png.getvalue()
