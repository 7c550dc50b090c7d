"""The paper preset's processor time and peak memory as an image grows, and on pure noise.

python benchmarks/paper_scaling.py TALL_IMAGE
"""

import resource
import sys

import numpy as np
from PIL import Image

from mser_ocr.cli.options import start_engine
from mser_ocr.training.paper.experiment import time_call

engine = start_engine(None, threads=1, preset="paper", device="cpu")
tall = np.asarray(Image.open(sys.argv[1]).convert("RGB"))
noise = np.random.default_rng(0).integers(0, 256, tall.shape, np.uint8)
engine.read(tall[:800])
for name, image in (("page", tall), ("noise", noise)):
    for pixels in (image[: len(image) // 12], image[: len(image) // 3], image):
        page, seconds = time_call(lambda pixels=pixels: engine.read(pixels))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        print(f"{name} {page.width}×{page.height}: {seconds:.2f} s, {peak} MB so far")
