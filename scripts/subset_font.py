"""Subset Noto Sans CJK to the alphabet. Usage: subset_font.py NotoSansCJK-Regular.ttc"""

import sys

from fontTools import subset
from fontTools.ttLib import TTFont

from mser_ocr.ocr.typeface import FONT
from mser_ocr.training.alphabet import FULL_WIDTH, build_default_alphabet

SIMPLIFIED_CHINESE = 2

font = TTFont(sys.argv[1], fontNumber=SIMPLIFIED_CHINESE)
subsetter = subset.Subsetter(subset.Options(layout_features=[], hinting=False, name_IDs=["*"]))
subsetter.populate(text=f"{build_default_alphabet()}{FULL_WIDTH} ")
subsetter.subset(font)
font.save(FONT)
