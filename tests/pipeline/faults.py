"""Faults for tests that run the real engine in other processes."""

import io
import os
import time
from pathlib import Path

from PIL import Image

from tests.images import draw_png
from tests.support import write_file

# Loaded by every Python that the job starts. A file's last bytes select the fault.
_SITE_CUSTOMIZE = """
import os, time
from PIL import Image
real_open = Image.open
def open_with_fault(file, *arguments, **options):
    data = file.getvalue() if hasattr(file, "getvalue") else b""
    if data.endswith(b"crash"):
        os.kill(os.getpid(), 9)
    time.sleep(600 if data.endswith(b"hang") else 0.5 if data.endswith(b"slow") else 0)
    return real_open(file, *arguments, **options)
Image.open = open_with_fault
"""


def inject_decoder_faults(directory):
    """Return the environment variables that load the faults."""
    write_file(directory / "site/sitecustomize.py", _SITE_CUSTOMIZE)
    return {"PYTHONPATH": os.pathsep.join([str(directory / "site"), os.getenv("PYTHONPATH", "")])}


def write_slow_images(root, count):
    """Both the real and the fake engine read them. Return each one's text."""
    texts = {f"{number}.jpg": f"全国包邮{number + 10}" for number in range(count)}
    for name, text in texts.items():
        file = io.BytesIO()
        image = Image.open(io.BytesIO(draw_png(text))).convert("RGB")
        image.save(file, "JPEG", quality=95, comment=text.encode())
        write_file(f"{root}/in/{name}", file.getvalue() + b"slow")
    return texts


def wait_for_parts(job, output, count):
    while len(parts := sorted(Path(output).glob("images/*/*.parquet"))) < count:
        assert job.poll() is None
        time.sleep(0.02)
    return parts
