import numpy as np
import pytest
from PIL import Image, ImageDraw

from mser_ocr.ocr.decode import DecodeError, decode_frame, decode_frames
from mser_ocr.settings import OcrSettings
from tests.images import draw_banner, draw_text, encode_image

ANIMATED_FORMATS = ["GIF", "PNG", "WEBP"]


def encode_animation(frames, format_name="GIF", **options):
    first, *rest = frames
    options |= {"lossless": True, "method": 0}
    return encode_image(first, format_name, save_all=True, append_images=rest, **options)


def draw_moving_ball(frame_count):
    frames = [Image.new("RGB", (320, 200), (255, 255 - i, 255)) for i in range(frame_count)]
    for index, frame in enumerate(frames):
        ImageDraw.Draw(frame).circle((40 + 5 * index, 150), 35, "blue")
    return frames


def get_frame_numbers(image):
    return [frame.number for frame in image.frames]


@pytest.mark.parametrize("format_name", ANIMATED_FORMATS)
def test_a_long_frame_is_read_however_little_it_changes(format_name):
    frames = [draw_banner(f"{number:04}") for number in range(17)]
    frames[9] = frames[8].copy()
    frames[9].putpixel((0, 0), (0, 0, 0))
    data = encode_animation(frames, format_name, duration=[50] * 9 + [60_000] + [50] * 7)
    image = decode_frames(data, OcrSettings(max_frames=4))
    assert {0, 9} <= set(get_frame_numbers(image))
    assert (len(image.frames), image.skipped_frames, image.partial) == (4, 13, False)


@pytest.mark.parametrize("index", [1, 23, 47])
def test_a_short_frame_with_new_text_is_read_among_moving_ones(index):
    frames = draw_moving_ball(48)
    draw_text(frames[index], "全网最低价", (20, 20), 24)
    image = decode_frames(encode_animation(frames, duration=40), OcrSettings())
    assert index in get_frame_numbers(image)
    assert image.skipped_frames == 48 - 16


def test_repeated_frames_are_read_once_and_not_counted_as_skipped():
    data = encode_animation([draw_banner(f"{number % 3}") for number in range(30)])
    image = decode_frames(data, OcrSettings(max_frames=3))
    assert (get_frame_numbers(image), image.skipped_frames) == ([0, 1, 2], 0)


@pytest.mark.parametrize("format_name", ANIMATED_FORMATS)
def test_any_frame_decodes_by_its_index(format_name):
    frames = draw_moving_ball(5)
    data, settings = encode_animation(frames, format_name), OcrSettings(max_frames=1)
    for index, expected in enumerate(frames):
        assert np.array_equal(decode_frame(data, index, settings), np.asarray(expected))
    with pytest.raises(DecodeError, match="no frame 5"):
        decode_frame(data, 5, settings)


@pytest.mark.parametrize("format_name", ANIMATED_FORMATS)
def test_a_truncated_animation_keeps_its_earlier_frames_and_is_partial(format_name):
    frames = [draw_banner(text) for text in ("全国包邮", "厂家直销", "限时特价", "新品上市")]
    data = encode_animation(frames, format_name)
    for length in range(len(data) * 7 // 10, len(data) - 100, 61):
        image = decode_frames(data[:length], OcrSettings())
        # A GIF that ends exactly between two frames is a whole animation without its trailer.
        assert image.partial or data[length - 1 : length + 2] == b"\0!\xf9"
        assert np.abs(image.frames[1].pixels - np.asarray(frames[1], int)).mean() < 1


@pytest.mark.parametrize(("frame_budget", "expected_count"), [(1, 1), (4, 2), (10, 5)])
def test_frames_over_the_pixel_limit_are_skipped_and_counted(frame_budget, expected_count):
    data = encode_animation(draw_moving_ball(40))
    image = decode_frames(data, OcrSettings(max_pixels=frame_budget * 320 * 200))
    assert (len(image.frames), image.skipped_frames) == (expected_count, 40 - expected_count)
