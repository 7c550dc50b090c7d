"""Rewrites a PNG or WebP container without the faults that a browser ignores and Pillow refuses."""

import struct
import zlib

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_PIXEL_CHUNKS = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"acTL", b"fcTL", b"fdAT"}
_WEBP_PIXEL_CHUNKS = {b"VP8 ", b"VP8L", b"ANMF"}
# By first chunk: the width's byte offset and bit count, the height's bit offset, and their bias.
_WEBP_SIZE_FIELDS = {b"VP8X": (24, 24, 24, 1), b"VP8L": (21, 14, 14, 1), b"VP8 ": (26, 14, 16, 0)}


def _is_webp(data: bytes) -> bool:
    return data[:4] == b"RIFF" and data[8:12] == b"WEBP"


def get_webp_pixel_count(data: bytes) -> int:
    """Return the canvas area from a WebP header, or 0 for any other data."""
    if not _is_webp(data):
        return 0
    offset, bit_count, step, bias = _WEBP_SIZE_FIELDS.get(data[12:16], (0, 0, 0, 0))
    bits, mask = int.from_bytes(data[offset : offset + 6], "little"), (1 << bit_count) - 1
    return ((bits & mask) + bias) * ((bits >> step & mask) + bias)


def repair_container(data: bytes, max_bytes: int) -> tuple[bytes, bool] | None:
    """Return the rewritten file and whether pixel data was padded; None for other formats."""
    if data.startswith(_PNG_SIGNATURE):
        return _strip_png_metadata(data), False
    return _complete_webp(data, max_bytes) if _is_webp(data) else None


def _strip_png_metadata(data: bytes) -> bytes:
    """Keep only the chunks that define pixels and orientation, with recomputed checksums."""
    chunks, offset = [_PNG_SIGNATURE], len(_PNG_SIGNATURE)
    while offset + 8 <= len(data):
        length, name = struct.unpack_from(">I4s", data, offset)
        if name == b"IEND" or not name.isalpha():
            break
        if name in _PNG_PIXEL_CHUNKS or name == b"eXIf":
            chunks.append(_pack_png_chunk(name, data[offset + 8 : offset + 8 + length]))
        offset += length + 12
    return b"".join([*chunks, _pack_png_chunk(b"IEND", b"")])


def _pack_png_chunk(name: bytes, body: bytes) -> bytes:
    return struct.pack(">I4s", len(body), name) + body + struct.pack(">I", zlib.crc32(name + body))


def _complete_webp(data: bytes, max_bytes: int) -> tuple[bytes, bool]:
    """Pad a truncated pixel chunk with zeros, drop any other, and correct the RIFF size."""
    declared_end = struct.unpack_from("<I", data, 4)[0] + 8
    end, is_partial = 12, False
    while end + 8 <= len(data):
        name, length = struct.unpack_from("<4sI", data, end)
        chunk_end = end + 8 + length + length % 2
        is_truncated = chunk_end > len(data)
        if is_truncated and (name not in _WEBP_PIXEL_CHUNKS or chunk_end > max_bytes):
            break
        # An animation that ends before its declared size has lost frames.
        is_partial = is_truncated or (name == b"ANMF" and chunk_end < declared_end)
        end = chunk_end
    return b"RIFF" + struct.pack("<I", end - 8) + data[8:end].ljust(end - 8, b"\0"), is_partial
