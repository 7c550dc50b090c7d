"""QR codes. Their content is stored as text and never fetched."""

from itertools import product

import cv2
import numpy as np
import zxingcpp

from mser_ocr.ocr.quads import contains_centres
from mser_ocr.ocr.windows import split_windows
from mser_ocr.page import Code, Line

# zxing refuses a side over 65,535 px. A code up to twice the halo is whole in some tile.
_TILE_SIZE, _TILE_HALO = 32_768, 2048
_MIN_LOGO_CONFIDENCE = 0.95
_QR_FORMAT = zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.QRCode)


def read_codes(pixels: np.ndarray, frame_number: int) -> list[Code]:
    """A code in the overlap of two tiles is returned twice."""
    codes = []
    windows = (split_windows(length, _TILE_SIZE, _TILE_HALO) for length in pixels.shape[:2])
    for rows, columns in product(*windows):
        tile = pixels[rows.start : rows.end, columns.start : columns.end]
        grey = cv2.cvtColor(tile, cv2.COLOR_RGB2GRAY)
        for code in zxingcpp.read_barcodes(grey, _QR_FORMAT, try_rotate=False):
            at = code.position
            corners = at.top_left, at.top_right, at.bottom_right, at.bottom_left
            quad = [value for p in corners for value in (p.x + columns.start, p.y + rows.start)]
            codes.append(Code(code.text, quad, frame_number))
    return codes


def is_code_pattern(line: Line, codes: list[Code]) -> bool:
    """Whether `line` is a code's modules misread as text, often 口 or 回, rather than a logo."""
    is_square = set(line.text) <= set("口回") or (len(line.text) == 1 and line.text.isascii())
    is_suspect = is_square or line.confidence < _MIN_LOGO_CONFIDENCE
    return is_suspect and any(contains_centres(code.quad, line.quad) for code in codes)
