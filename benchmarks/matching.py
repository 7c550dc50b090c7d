"""The matcher's speed on one core, its accuracy on labelled lines, and what alternatives gain.

    python benchmarks/matching.py speed SOURCE
    python benchmarks/matching.py lines LINES.tsv
    python benchmarks/matching.py alternatives PAGES.jsonl LABELLED_DIR

SOURCE is the output of `mser-ocr read --format jsonl`, or a directory of labelled images.
LINES.tsv is in the format of `mser-ocr train-claims --labelled`. Time is process time.
"""

import json
import random
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from itertools import batched, cycle, islice
from pathlib import Path
from statistics import median

import pyarrow as pa
import rjieba
import typer
from pydantic import TypeAdapter

from mser_ocr.compliance.claim_model.examples import read_examples
from mser_ocr.compliance.loaders.packs import load_rules
from mser_ocr.compliance.matching.matcher import BATCH_SIZE, Matcher
from mser_ocr.compliance.matching.transcript import compute_bounding_box, lay_out_lines
from mser_ocr.compliance.rule import Rule
from mser_ocr.evaluation.labels import Label, load_labelled_images
from mser_ocr.page import Char, Line, Page
from mser_ocr.pipeline.audit.scan import match_files
from mser_ocr.settings import RuleSettings
from mser_ocr.tables.arrow import to_parquet
from mser_ocr.tables.output import Output
from mser_ocr.tables.schemas import SCHEMAS
from mser_ocr.text import is_han

Image = list[Line]
# The labelling policy does not cover these categories, so their hits count neither way.
UNLABELLED_CATEGORIES = {"price_claim", "unfair_terms", "review_incentive"}

app = typer.Typer(help=__doc__, rich_markup_mode=None)


def to_line(label: Label) -> Line:
    x0, y0, x1, y1 = box = compute_bounding_box(label.quad.astype(int).ravel().tolist())
    is_vertical = len(label.text) > 1 and y1 - y0 > x1 - x0
    quad = [x1, y0, x1, y1, x0, y1, x0, y0] if is_vertical else [x0, y0, x1, y0, x1, y1, x0, y1]
    return Line(label.text, 1.0, quad, 0, [Char(c, 1.0, box) for c in label.text if c != " "])


def read_images(source: Path) -> dict[str, Image]:
    if source.is_dir():
        return {
            path.name: [to_line(label) for label in labels if label.legible]
            for path, labels in load_labelled_images(source)
        }
    pages = map(json.loads, source.read_text("utf-8").splitlines())
    adapter = TypeAdapter(Image)
    return {Path(page["image"]).name: adapter.validate_python(page["lines"]) for page in pages}


def generate_terms(images: Sequence[Image], count: int) -> list[str]:
    """Random words of 2 to 6 of the images' characters, so that many of them nearly match."""
    chars = sorted({c for lines in images for line in lines for c in line.text if is_han(c)})
    generator = random.Random(0)
    terms: set[str] = set()
    while len(terms) < count:
        terms.add("".join(generator.choices(chars, k=generator.randint(2, 6))))
    return sorted(terms)


def print_rates(name: str, run_pass: Callable[[], object], image_count: int, passes: int) -> None:
    rates = []
    for _ in range(passes):
        started = time.process_time()
        run_pass()
        rates.append(image_count / (time.process_time() - started))
    print(f"{name}: {median(rates):,.0f} images/s in the median pass, {rates[0]:,.0f} in the first")


def measure_matcher(name: str, rules: Sequence[Rule], images: Sequence[Image], passes: int) -> None:
    started = time.process_time()
    matcher = Matcher(rules)
    term_count = sum(len(rule.terms) for rule in rules)
    name += f" ({term_count:,} terms, built in {time.process_time() - started:.1f} s)"
    batches = list(batched(((lines, ()) for lines in images), BATCH_SIZE, strict=False))
    print_rates(name, lambda: list(map(matcher.match_batch, batches)), len(images), passes)


def measure_audit_task(rules: Sequence[Rule], images: Sequence[Image], passes: int) -> None:
    rows = [asdict(Page.from_lines(0, 0, lines, [])) for lines in islice(cycle(images), 1000)]
    matcher = Matcher(rules)
    with tempfile.TemporaryDirectory() as directory:
        output = Output.open(directory, create=True)
        data = to_parquet(pa.Table.from_pylist(rows, SCHEMAS["images"]))
        output.store.create(output.get_uri("images"), data)
        name = "default pack, from Parquet"
        print_rates(name, lambda: match_files(output, 1, ["images"], matcher), len(rows), passes)


def find_terms(matcher: Matcher, images: dict[str, Image]) -> set[tuple[str, str]]:
    return {
        (name, match.term)
        for name, lines in images.items()
        for match in matcher.match(lines)
        if match.level != "exempt"
    }


def remove_alternatives(lines: Image) -> Image:
    return [
        replace(line, chars=[replace(char, alternatives=[]) for char in line.chars])
        for line in lines
    ]


@app.command("speed")
def measure_speed(source: Path, terms: int = 50_000, passes: int = 9) -> None:
    images = list(read_images(source).values())
    lines = [line for image in images for line in image]
    print(
        f"{len(images)} images, each of {len(lines) / len(images):.1f} lines and "
        f"{sum(len(line.text) for line in lines) / len(images):.0f} characters on average"
    )
    rules = load_rules()
    measure_matcher("default pack", rules, images, passes)
    measure_matcher("without the model", [r for r in rules if not r.claim_model], images, passes)
    measure_audit_task(rules, images, passes)
    generated = Rule(id="generated", terms=tuple(generate_terms(images, terms)))
    measure_matcher("with generated terms", [*rules, generated], images, passes)


@app.command("lines")
def score_lines(labelled: Path, claim_model: Path | None = None) -> None:
    matcher = Matcher(load_rules(settings=RuleSettings(claim_model=claim_model)))
    totals, flagged = Counter[str](), Counter[str]()
    for label, _, text in read_examples(labelled):
        totals[label] += 1
        flagged[label] += any(
            match.level != "exempt" and match.category not in UNLABELLED_CATEGORIES
            for match in matcher.match(lay_out_lines([text]))
        )
    for label, total in sorted(totals.items()):
        print(f"{label}: {flagged[label]} of {total} flagged ({flagged[label] / total:.3f})")


@app.command("alternatives")
def measure_alternatives(pages: Path, labelled: Path) -> None:
    """Counts (image, term) pairs, and takes those in the labelled text as correct."""
    actual, truth = read_images(pages), read_images(labelled)
    # Few images break a rule, so every word of the labels serves as a larger sample of terms.
    texts = [line.text for lines in truth.values() for line in lines]
    words = {w for text in texts for w in rjieba.cut(text) if len(w) > 1 and all(map(is_han, w))}
    packs = {"default pack": load_rules(), "labels' words": [Rule(id="w", terms=tuple(words))]}
    stripped = {name: remove_alternatives(lines) for name, lines in actual.items()}
    for title, rules in packs.items():
        matcher = Matcher(rules)
        expected = find_terms(matcher, truth)
        for variant, images in (("without", stripped), ("with", actual)):
            pairs = find_terms(matcher, images)
            print(
                f"{title}, {variant} alternatives: {len(pairs & expected)} of {len(expected)} "
                f"found, {len(pairs - expected)} not in the labels"
            )


if __name__ == "__main__":
    app()
