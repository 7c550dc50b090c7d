"""Why terms are missed, in points of term recall.

python benchmarks/missed_terms.py LABELLED_DIR
"""

import sys
from collections import Counter
from pathlib import Path

import torch

from mser_ocr.cli.options import start_engine
from mser_ocr.evaluation.labels import load_labelled_images
from mser_ocr.evaluation.scores import extract_terms
from mser_ocr.ocr.boxes import NO_BOXES
from mser_ocr.ocr.detection.detector import Detection
from mser_ocr.ocr.geometry import LineBox
from mser_ocr.paper.detector import Proposals


@torch.inference_mode()
def find_cause(term, label, pixels):
    box = LineBox.from_quad(label.quad)
    covered = sum(
        box.compute_intersection(detection.box)
        for detection in engine.detect_text([pixels])[0].detections
    )
    if covered < 0.3 * box.area:
        return "not detected"
    [[line]] = engine.recogniser.read([pixels], [[Detection(box, Proposals(NO_BOXES))]])
    if term in extract_terms(["".join(map(chr, line.result.candidates[:, 0]))]):
        return "read in the labelled box, but lost to framing or low confidence"
    return "misread even in the labelled box"


engine = start_engine(None, threads=1)
term_count, causes = 0, Counter()
for path, labels in load_labelled_images(Path(sys.argv[1])):
    [(page, steps)] = engine.trace([path])
    labels_by_term = {
        term: label for label in labels if label.legible for term in extract_terms([label.text])
    }
    term_count += len(labels_by_term)
    for term in labels_by_term.keys() - extract_terms(line.text for line in page.lines):
        causes[find_cause(term, labels_by_term[term], steps[0].frame.pixels)] += 1
for name, count in causes.most_common():
    print(f"{100 * count / term_count:.1f} {name}")
