import numpy as np
import torch

from mser_ocr.models import checkpoint, files
from mser_ocr.models.device import Device
from mser_ocr.ocr.geometry import LineBox
from mser_ocr.ocr.recognition.crops import Crop
from mser_ocr.ocr.recognition.strips import StripReader
from mser_ocr.ocr.typeface import FONT
from mser_ocr.training.alphabet import ASCII
from mser_ocr.training.new_classes import add_classes
from mser_ocr.training.synthesis.assets import SynthesisAssets
from mser_ocr.training.synthesis.corpus import Corpus, load_stock_phrases
from mser_ocr.training.synthesis.fonts import Fonts
from tests.images import draw_banner


def test_a_new_class_is_read_and_existing_rows_do_not_change(tmp_path):
    reader, new_characters = checkpoint.load_reader(files.SHIPPED), "の喆"
    for char in new_characters:  # remove their classes
        index = reader.alphabet.index(char)
        reader.alphabet = reader.alphabet.replace(char, chr(0xE000 + index % 4096))
        reader.class_head.bias.data[index] = -100
    rows = reader.class_head.weight.detach().clone()
    alphabet = "".join(dict.fromkeys(ASCII + "".join(load_stock_phrases()) + new_characters))
    assets = SynthesisAssets(Fonts(FONT.parent, alphabet, tmp_path), Corpus(alphabet, [], []), [])
    device = Device(torch.device("cpu"), torch.float32)
    add_classes(reader, alphabet, assets, device, worker_count=0, seed=0)
    assert torch.equal(reader.class_head.weight[: len(rows)], rows)
    crop = Crop.from_image(np.asarray(draw_banner("陶喆の店")), [LineBox(120, 70, 180, 46, 0)])
    with torch.inference_mode():
        [[result]] = StripReader(reader, device).read([[crop]])
    assert "".join(map(chr, result.candidates[:, 0])) == "陶喆の店"
