"""The parts of `ocr.decode`: formats, damage, animations and pixel conversion."""
