"""Images drawn with the package's own font, so that tests need no system fonts."""

import io

from PIL import Image, ImageDraw, ImageFont

from mser_ocr.ocr.typeface import FONT


def draw_text(image, text, origin, size=40, colour="black"):
    """Returns each character's ink box."""
    draw, font = ImageDraw.Draw(image), ImageFont.truetype(FONT, size)
    boxes = []
    x, y = origin
    for char in text:
        draw.text((x, y), char, colour, font)
        if char != " ":
            mask, (left, top) = font.getmask2(char)
            x0, y0, x1, y1 = mask.getbbox()
            boxes.append((x + left + x0, y + top + y0, x + left + x1, y + top + y1))
        x += round(font.getlength(char))
    return boxes


def draw_banner(text, colour="black", background="white", mode="RGB"):
    image = Image.new(mode, (80 + 40 * len(text), 140), background)
    draw_text(image, text, (40, 40), colour=colour)
    return image


def encode_image(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def draw_png(text):
    return encode_image(draw_banner(text))
