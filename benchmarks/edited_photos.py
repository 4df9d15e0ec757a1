"""Edited copies of a photo, and pictures that look like copies of each other and are not."""

from collections.abc import Callable
from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

type Edit = Callable[[Image.Image, np.random.Generator], Image.Image]


def jpeg(photo: Image.Image, quality: int = 88) -> bytes:
    photo.save(file := BytesIO(), "JPEG", quality=quality)
    return file.getvalue()


def resized(photo: Image.Image, random: np.random.Generator) -> Image.Image:
    scale = random.uniform(0.4, 0.8)
    return photo.resize((round(photo.width * scale), round(photo.height * scale)), Image.Resampling.LANCZOS)


def recompressed(photo: Image.Image, random: np.random.Generator) -> Image.Image:
    return Image.open(BytesIO(jpeg(photo, int(random.integers(25, 70)))))


def brightened(photo: Image.Image, random: np.random.Generator) -> Image.Image:
    return ImageEnhance.Brightness(photo).enhance(random.uniform(1.1, 1.35))


def trimmed(photo: Image.Image, random: np.random.Generator) -> Image.Image:
    """Return the photo less up to 6% on each side."""
    left, top, right, bottom = np.rint(random.uniform(0, 0.06, 4) * (photo.size * 2)).astype(int).tolist()
    return photo.crop((left, top, photo.width - right, photo.height - bottom))


def all_at_once(photo: Image.Image, random: np.random.Generator) -> Image.Image:
    return recompressed(resized(brightened(trimmed(photo, random), random), random), random)


def mirrored(photo: Image.Image, _: np.random.Generator) -> Image.Image:
    return ImageOps.mirror(photo)


def subject_moved(photo: Image.Image, random: np.random.Generator) -> Image.Image:
    """Imitate the next frame of a burst from a tripod: the middle of the photo moves, and the rest stays."""
    angle, (width, height) = random.uniform(0, 2 * np.pi), photo.size
    shift = (round(0.05 * width * np.cos(angle)), round(0.05 * height * np.sin(angle)))
    mask = Image.new("L", photo.size)
    ImageDraw.Draw(mask).ellipse((0.3 * width, 0.25 * height, 0.7 * width, 0.75 * height), fill=255)
    return Image.composite(photo.rotate(0, translate=shift), photo, mask.filter(ImageFilter.GaussianBlur(4)))


def document(random: np.random.Generator) -> Image.Image:
    """Return a page of random words, in the same layout as every other."""
    page = Image.new("RGB", (850, 1100), "white")
    draw = ImageDraw.Draw(page)
    for line in range(40):
        text = "".join(random.choice(list("etaoinshrdlucmfw    "), 75))
        draw.text((80, 80 + 23 * line), text, "black", font_size=18)
    return page


def form(random: np.random.Generator) -> Image.Image:
    """Return an invoice that differs from every other in its figures alone."""
    page = Image.new("RGB", (850, 1100), "white")
    draw = ImageDraw.Draw(page)
    draw.ellipse((80, 60, 200, 180), "firebrick")
    draw.text((240, 90), "INVOICE", "navy", font_size=60)
    for line in range(12):
        draw.rectangle((80, 300 + 50 * line, 770, 350 + 50 * line), outline="grey")
        draw.text((100, 312 + 50 * line), f"Item {line + 1}", "black", font_size=22)
        draw.text((640, 312 + 50 * line), f"{random.uniform(100, 999):.2f}", "black", font_size=22)
    return page


def blank_frame(random: np.random.Generator) -> Image.Image:
    """Return a frame of sensor noise alone, as with the lens cap on or against a bare wall."""
    pixels = random.normal(random.choice([6, 6, 200]), 3, (480, 640, 3))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


COPIES: tuple[Edit, ...] = (resized, recompressed, brightened, trimmed, all_at_once)
OTHER_PHOTOS: tuple[Edit, ...] = (mirrored, subject_moved)
