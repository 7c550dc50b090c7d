"""Box geometry, compared with slow reference implementations."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mser_ocr.ocr.boxes import find_best_overlaps, find_overlaps, from_corner_and_size
from mser_ocr.ocr.character_boxes.placement import Placement
from mser_ocr.ocr.geometry import LineBox
from mser_ocr.ocr.quads import contains_points
from mser_ocr.ocr.recognition.crops import Crop
from mser_ocr.paper.overlaps import (
    apply_offsets,
    compute_offsets,
    remove_contained,
    suppress_overlaps,
)
from mser_ocr.paper.rows import link_characters, link_proposals

seeded = settings(derandomize=True, deadline=None, max_examples=50)
coordinates, sides = st.integers(-20, 150), st.integers(1, 60)
box_sets = st.lists(st.tuples(coordinates, coordinates, sides, sides), max_size=25).map(
    from_corner_and_size
)


def compute_overlap(a, b):
    return max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))


@seeded
@given(box_sets, box_sets)
def test_the_grid_finds_each_overlapping_pair_once(a, b):
    expected = [(i, j) for i, x in enumerate(a) for j, y in enumerate(b) if compute_overlap(x, y)]
    assert sorted(zip(*find_overlaps(a, b), strict=True)) == expected
    unions = [
        [
            compute_overlap(x, y)
            / (compute_overlap(x, x) + compute_overlap(y, y) - compute_overlap(x, y))
            for y in b
        ]
        for x in a
    ]
    assert find_best_overlaps(a, b)[1] == pytest.approx([max(row, default=0) for row in unions])


@seeded
@given(box_sets)
def test_only_contained_boxes_are_removed(boxes):
    expected = [
        a
        for a in boxes
        if not any(
            compute_overlap(a, b) == compute_overlap(a, a) < compute_overlap(b, b) for b in boxes
        )
    ]
    assert remove_contained(boxes).tolist() == [box.tolist() for box in expected]


@seeded
@given(box_sets, st.randoms())
def test_suppression_drops_a_box_only_for_a_better_one(boxes, rng):
    scores = np.array(rng.sample(range(100), len(boxes)))
    kept = suppress_overlaps(boxes, scores)
    for index, box in enumerate(boxes):
        better = boxes[kept[scores[kept] > scores[index]]]
        is_suppressed = any(
            compute_overlap(box, b) / min(compute_overlap(box, box), compute_overlap(b, b)) > 0.4
            for b in better
        )
        assert (index in kept) != is_suppressed


@seeded
@given(box_sets, st.floats(-0.2, 0.2))
def test_regression_undoes_its_targets(boxes, change):
    targets = boxes + np.tile(boxes[:, 2:] - boxes[:, :2], 2) * change * (1, -1, 2, 0)
    assert apply_offsets(boxes, compute_offsets(boxes, targets)) == pytest.approx(targets, abs=1e-9)


@seeded
@given(box_sets, st.sampled_from([link_characters, link_proposals]))
def test_every_box_is_in_one_row_from_the_left(boxes, link):
    rows = link(boxes)
    assert sorted(index for row in rows for index in row) == list(range(len(boxes)))
    assert all((np.diff(boxes[row, 0]) >= 0).all() for row in rows)


@pytest.mark.parametrize(("gap", "drop", "rows"), [(49, 3, 1), (51, 0, 2), (5, 4, 2)])
def test_rows_part_at_the_papers_thresholds(gap, drop, rows):
    assert (
        len(link_proposals(from_corner_and_size([(0, 0, 20, 20), (20 + gap, drop, 20, 20)])))
        == rows
    )


@seeded
@given(
    st.lists(st.tuples(coordinates, coordinates), min_size=4, max_size=4), coordinates, coordinates
)
def test_a_point_in_a_quad(corners, x, y):
    point = x + 0.37, y + 0.191
    inside = cv2.pointPolygonTest(np.array(corners, np.float32), point, False) > 0
    assert contains_points(corners, point).tolist() == [[inside]]


@seeded
@given(st.floats(-3, 3), st.floats(-0.3, 0.3), st.integers(0, 1))
def test_a_spot_in_a_strip_maps_back_to_its_place(angle, along, piece):
    image = np.zeros((400, 400, 3), np.uint8)
    pieces = [LineBox(100, 100, 90, 40, angle), LineBox(290, 290, 90, 40, angle)]
    x, y = pieces[piece].to_image(np.array([along * 90, 4])).astype(int)
    image[y - 2 : y + 3, x - 2 : x + 3] = 255
    crop = Crop.from_image(image, pieces)
    placement = Placement([Crop.from_image(image, [LineBox(50, 50, 70, 20, 0)]), crop])
    rows, columns = np.nonzero(crop.pixels[..., 0] > crop.pixels[..., 0].max() / 2)
    columns += placement.starts[1]
    [box] = placement.to_image(
        np.array([[min(columns), min(rows), max(columns) + 1, max(rows) + 1]])
    )
    assert (box[:2] + box[2:]) / 2 == pytest.approx((x + 0.5, y + 0.5), abs=1.5)
