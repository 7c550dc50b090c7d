from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mser_ocr.models import line_net
from mser_ocr.ocr.detection.bands import fit_line_boxes
from mser_ocr.ocr.detection.chains import chain_boxes
from mser_ocr.ocr.detection.text_maps import TextMaps
from mser_ocr.ocr.geometry import LineBox
from mser_ocr.ocr.windows import split_windows

seeded = settings(derandomize=True, deadline=None)
positions = st.floats(120, 180)
boxes = st.builds(
    LineBox, positions, positions, st.floats(70, 160), st.floats(24, 60), st.floats(-3, 3)
)


@seeded
@given(boxes, st.integers(0, 3), st.sampled_from([1, -1]))
def test_a_box_comes_back_from_its_corners_however_they_wind(box, first, winding):
    fitted = LineBox.from_quad(np.roll(box.get_corners(), first, 0)[::winding])
    assert (fitted.x, fitted.y, fitted.length, fitted.height) == pytest.approx(
        (box.x, box.y, box.length, box.height)
    )
    assert np.sin(fitted.angle - box.angle) == pytest.approx(0, abs=1e-6)


@seeded
@given(st.integers(1, 5000), st.integers(200, 900), st.integers(0, 90))
def test_windows_cover_every_position_once_and_with_context(length, size, halo):
    windows = list(split_windows(length, size, halo))
    assert (windows[0][2], windows[-1][3]) == (0, length)
    assert all(a[3] == b[2] for a, b in pairwise(windows))
    for start, end, first, last in windows:
        assert end - start <= size
        assert start <= max(0, first - halo)
        assert end >= min(length, last + halo)


def test_every_band_of_a_long_page_gives_one_box():
    cells = np.zeros((4000, 200, line_net.CHANNELS), np.float32)
    cells[..., line_net.BAND] = -10
    cells[2::8, 10:190, line_net.BAND] = 10
    boxes = fit_line_boxes(TextMaps(cells, 1))
    assert [box.y for box in boxes] == pytest.approx(range(10, 16_000, 32), abs=0.1)
    assert [box.x for box in boxes] == pytest.approx([400] * 500, abs=0.1)


def test_spaced_characters_chain_but_table_columns_do_not():
    [line] = chain_boxes([LineBox(x, 50, 30, 30, 0) for x in (200, 20, 110)])
    assert (line.x, line.length) == pytest.approx((110, 210))
    assert len(chain_boxes([LineBox(x, 50, 120, 30, 0) for x in (60, 240)])) == 2


def test_a_very_long_line_is_split_into_parts_that_cover_it():
    parts = chain_boxes([LineBox(3000, 50, 6000, 10, 0)])
    assert [(part.x, part.length) for part in parts] == [(1000, 2000), (3000, 2000), (5000, 2000)]
