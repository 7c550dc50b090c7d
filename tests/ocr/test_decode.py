import random
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin

from mser_ocr.ocr.decode import DecodeError, decode_frame, decode_frames
from mser_ocr.settings import OcrSettings
from tests.images import draw_banner, draw_text, encode_image

BANNER = draw_banner("全国包邮")
FORMATS = ["JPEG", "PNG", "GIF", "WEBP", "AVIF", "BMP", "TIFF"]
# BANNER, encoded by libheif. The project's dependencies have no HEIC encoder.
HEIC = Path(__file__).with_name("banner.heic").read_bytes()
JPEG, PNG, GIF = (encode_image(BANNER, name) for name in FORMATS[:3])


def decode_bytes(data, **limits):
    return decode_frames(data, OcrSettings(**limits))


def get_error_code(data, **limits):
    with pytest.raises(DecodeError) as failure:
        decode_bytes(data, **limits)
    return failure.value.code


def compute_difference(pixels, expected):
    return np.abs(pixels - np.asarray(expected, int)).mean()


def make_exif(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def insert_png_chunk(name, body, checksum_offset=0):
    checksum = zlib.crc32(name + body) ^ checksum_offset
    return PNG[:33] + struct.pack(f">I4s{len(body)}sI", len(body), name, body, checksum) + PNG[33:]


def make_large_text_png():
    metadata = PngImagePlugin.PngInfo()
    metadata.add_text("history", "x" * 3_000_000, zip=True)
    return encode_image(BANNER, pnginfo=metadata)


def draw_tall_page():
    """BANNER, above noise that takes most of the file's bytes."""
    page = Image.fromarray(np.random.default_rng(0).integers(0, 256, (600, 240, 3), np.uint8))
    page.paste(BANNER)
    return page


INTACT_FILES = {
    **{name: encode_image(BANNER, name) for name in FORMATS},
    "HEIC": HEIC,
    "cmyk": encode_image(BANNER.convert("CMYK"), "JPEG"),
    "grey": encode_image(BANNER.convert("L"), "JPEG"),
    "progressive": encode_image(BANNER, "JPEG", progressive=True),
    "palette": encode_image(BANNER.convert("P")),
    "16-bit": encode_image(Image.fromarray(np.asarray(BANNER.convert("L"), "H") * 200 + 5000)),
}
COMPLETE_DAMAGED_FILES = {
    "jpeg-no-end-marker": JPEG[:-2],
    "jpeg-padding-before-end-marker": JPEG[:-2] + bytes(50) + JPEG[-2:],
    "jpeg-trailing-bytes": JPEG + b"trailer" * 100,
    "jpeg-bad-exif": encode_image(BANNER, "JPEG", exif=b"Exif\0\0garbage!"),
    "cmyk-no-end-marker": INTACT_FILES["cmyk"][:-2],
    "png-bad-exif": insert_png_chunk(b"eXIf", b"garbage!"),
    "png-bad-checksum": insert_png_chunk(b"tEXt", b"a\0b", checksum_offset=1),
    "png-short-chunk": insert_png_chunk(b"pHYs", b"\0"),
    "png-large-text": make_large_text_png(),
    "png-no-end-chunk": PNG[:-12],
    "gif-no-trailer": GIF[:-1],
    "gif-padded": GIF + bytes(4096),
    "webp-truncated-exif": encode_image(BANNER, "WEBP", exif=make_exif(1))[:-10],
}


@pytest.mark.parametrize("name", [*INTACT_FILES, *COMPLETE_DAMAGED_FILES])
def test_a_file_with_all_its_pixels_decodes_whole(name):
    image = decode_bytes((INTACT_FILES | COMPLETE_DAMAGED_FILES)[name])
    [frame] = image.frames
    assert compute_difference(frame.pixels, BANNER) < 3
    assert (image.partial, image.skipped_frames) == (False, 0)


@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(format_name, orientation):
    stored = BANNER.copy()
    stored.getexif()[0x0112] = orientation
    data = encode_image(BANNER, format_name, exif=make_exif(orientation))
    pixels = decode_frame(data, 0, OcrSettings())
    assert compute_difference(pixels, ImageOps.exif_transpose(stored)) < 3


@pytest.mark.parametrize("colours", [["black"], ["white"], ["grey"], ["black", "white"]])
def test_text_on_transparency_stays_visible(colours):
    image = Image.new("RGBA", (200, 200))
    for row, colour in enumerate(colours):
        draw_text(image, "正品", (20, 60 * row), colour=colour)
    pixels = decode_bytes(encode_image(image)).frames[0].pixels.astype(int)
    is_opaque = np.asarray(image)[..., 3] == 255
    assert np.abs(pixels[is_opaque] - pixels[-1, -1]).min() > 60


@pytest.mark.parametrize(
    ("format_name", "mode", "options", "suffix"),
    [
        ("JPEG", "RGB", {}, b""),
        ("JPEG", "RGB", {}, b"\xff\xd9"),
        ("JPEG", "RGB", {}, bytes(100_000)),
        ("JPEG", "RGB", {"progressive": True, "quality": 95}, b"\xff\xd9"),
        ("JPEG", "CMYK", {}, b""),
        ("JPEG", "CMYK", {}, b"\xff\xd9"),
        ("PNG", "RGB", {}, b""),
        ("PNG", "P", {}, b""),
        ("GIF", "RGB", {"interlace": False}, b""),
        ("GIF", "RGB", {"interlace": True}, b""),
        ("WEBP", "RGB", {}, b""),
        ("WEBP", "RGB", {"lossless": True, "method": 0}, b""),
    ],
    ids=lambda value: str(value)[:20],
)
def test_half_a_file_keeps_its_top_and_is_partial(format_name, mode, options, suffix):
    data = encode_image(draw_tall_page().convert(mode), format_name, **options)
    image = decode_bytes(data[: len(data) // 2] + suffix)
    assert image.partial
    assert compute_difference(image.frames[0].pixels[: BANNER.height], BANNER) < 10


@pytest.mark.parametrize("name", INTACT_FILES)
def test_a_truncated_file_is_whole_or_partial_or_refused(name):
    data = INTACT_FILES[name]
    expected = decode_bytes(data).frames[0].pixels
    for length in range(1, len(data), len(data) // 61):
        try:
            image = decode_bytes(data[:length])
        except DecodeError as error:
            assert error.code in ("corrupt", "not_an_image")
        else:
            assert image.partial or compute_difference(image.frames[0].pixels, expected) < 0.1


def test_a_progressive_jpeg_decodes_wherever_it_ends_after_its_first_scan():
    data = INTACT_FILES["progressive"]
    second_scan = data.index(b"\xff\xda", data.index(b"\xff\xda") + 1)
    for length in range(second_scan - 40, second_scan + 20):
        assert compute_difference(decode_bytes(data[:length]).frames[0].pixels, BANNER) < 20


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", INTACT_FILES)
def test_random_damage_gives_pixels_or_a_decode_error(name):
    rng = random.Random(0)
    for _ in range(30):
        data = bytearray(INTACT_FILES[name])
        data[rng.randrange(min(len(data), 700))] = rng.randrange(256)
        try:
            pixels = decode_bytes(bytes(data), max_pixels=1_000_000).frames[0].pixels
        except DecodeError as error:
            assert error.code in ("corrupt", "not_an_image", "too_many_pixels")
        else:
            assert (pixels.dtype, pixels.shape[2]) == (np.uint8, 3)
            assert pixels.size


def test_limits_are_checked_before_decoding():
    assert get_error_code(b"") == "empty"
    assert get_error_code(PNG, max_bytes=100) == "too_many_bytes"
    assert get_error_code(PNG[:100], max_pixels=1000) == "too_many_pixels"
    for data in INTACT_FILES.values():
        assert get_error_code(data, max_pixels=240 * 140 - 1) == "too_many_pixels"


@pytest.mark.parametrize("data", [PNG, JPEG], ids=["PNG", "JPEG"])
def test_max_pixels_overrules_pillows_limit_without_changing_it(monkeypatch, data):
    assert Image.MAX_IMAGE_PIXELS is not None
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    assert decode_bytes(data).frames[0].pixels.shape == (140, 240, 3)
    assert Image.MAX_IMAGE_PIXELS == 1000


LOW_MEMORY_SCRIPT = """
import pathlib, resource, sys
from mser_ocr.ocr.decode import DecodeError, decode_frames
from mser_ocr.settings import OcrSettings
from PIL import Image
Image.init()
for path in sys.argv[1:]:
    for megabytes in (2, 15, 25, 200):
        in_use = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * 4096
        resource.setrlimit(resource.RLIMIT_AS, (in_use + megabytes * 2**20, -1))
        try:
            print(decode_frames(pathlib.Path(path).read_bytes(), OcrSettings()).partial)
        except DecodeError as error:
            print(error.code)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and /proc")
def test_running_out_of_memory_is_never_corrupt_or_partial(tmp_path):
    image = Image.new("RGB", (2000, 2000), "white")
    files = {name: encode_image(image, name) for name in ("JPEG", "PNG", "WEBP")}
    files["progressive"] = encode_image(image, "JPEG", progressive=True, subsampling=0)
    files["cmyk"] = encode_image(image.convert("CMYK"), "JPEG", progressive=True)
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    command = [sys.executable, "-c", LOW_MEMORY_SCRIPT, *tmp_path.iterdir()]
    outcomes = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert set(outcomes) == {"out_of_memory", "False"}
    assert outcomes[3::4] == ["False"] * len(files)


PEAK_MEMORY_SCRIPT = """
import pathlib, re, sys
from mser_ocr.ocr.decode import decode_frames
from mser_ocr.settings import OcrSettings
def get_peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
data, before = sys.stdin.buffer.read(), get_peak()
decode_frames(data, OcrSettings())
print(1024 * (get_peak() - before))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_transparent_rotated_png_takes_under_9_bytes_a_pixel():
    image = Image.new("RGBA", (3000, 3000), (255, 0, 0, 128))
    data = encode_image(image, exif=make_exif(6), compress_level=1)
    peak = subprocess.check_output([sys.executable, "-c", PEAK_MEMORY_SCRIPT], input=data)
    assert int(peak) < 9 * 3000**2


@pytest.mark.parametrize("name", ["WEBP", "AVIF", "TIFF", "cmyk"])
def test_formats_that_need_more_memory_get_half_the_pixel_limit(name):
    with pytest.raises(DecodeError, match="half of max_pixels"):
        decode_bytes(INTACT_FILES[name], max_pixels=240 * 140)
