"""The packaged font, which draws results and gives each character's expected shape."""

from functools import cache, lru_cache
from pathlib import Path

from PIL import ImageFont

FONT = Path(__file__).parent / "font" / "NotoSansSC-subset.otf"
_EM = 40


@lru_cache(64)
def load_font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(FONT, size, layout_engine=ImageFont.Layout.BASIC)


@cache
def get_ink_shape(code: int) -> tuple[float, float, float]:
    """Return the ink's width, top and bottom, in em from the baseline."""
    mask, (_, top) = load_font(_EM).getmask2(chr(code), "L", anchor="ls")
    x0, y0, x1, y1 = mask.getbbox() or (0, 0, _EM, _EM)
    return (x1 - x0) / _EM, (top + y0) / _EM, (top + y1) / _EM
