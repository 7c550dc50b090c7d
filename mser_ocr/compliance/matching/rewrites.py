"""Proposes rewrites of a text that undo an obfuscation or an OCR error, for a second scan."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from mser_ocr.compliance.matching.boundaries import is_word
from mser_ocr.compliance.matching.edits import (
    EDIT_SCORE,
    FILLER,
    Edit,
    Rewrite,
    apply_edits,
    cluster_edits,
)
from mser_ocr.compliance.matching.lexicon import MEASURE_WORDS, STAND_INS
from mser_ocr.compliance.matching.masks import EMOJI, MaskIndex
from mser_ocr.compliance.matching.replacements import find_replacements
from mser_ocr.compliance.matching.transcript import Transcript
from mser_ocr.compliance.normalise import ALIGNED, BARE, FOLDED
from mser_ocr.page import Alternative
from mser_ocr.text import HAN

_HAN = "一-鿿"
# One or two other characters between Chinese ones: padding (最1低), or a mask (降*压).
_GAP = re.compile(rf"[{_HAN}]( ?([^{_HAN}\s]{{1,2}}) ?)(?=[{_HAN}])")
_PINYIN_GLOSS = re.compile(rf"[(（][A-Za-zà-ǜ]{{2,6}}[)）](?=[{_HAN}])")  # 最(zuì)好
_REPEATED_CHAR = re.compile(rf"([{_HAN}])(?: ?\1)+")
_DASH_FOR_ONE = re.compile(rf"第[-—–_ー－ㄧ](?![\d{_HAN}]?[0-9a-z])")  # 销量第—
_LETTERS_FOR_ZEROS = re.compile("1oo%")
_PLACEHOLDER = re.compile("某")  # 降某压
_HAN_RUN = re.compile(f"[{_HAN}]{{2,}}")
_SEPARATORS = " ,:、+\n"


class Rewriter:
    """Proposes only rewrites that form part of a term or pattern, since each costs a scan."""

    def __init__(self, terms: Iterable[str], patterns: Iterable[str]) -> None:
        terms = [term.translate(BARE) for term in terms]
        # Two-character terms, and trigrams of longer ones.
        self._ngrams = {term[i : i + 3] for term in terms for i in range(max(len(term) - 2, 1))}
        self._bigrams = {first + second for term in terms for first, second in pairwise(term)}
        self._bigrams |= {s + pair[1] for pair in self._bigrams for s in STAND_INS.get(pair[0], ())}
        words = {word for pattern in patterns for word in _HAN_RUN.findall(pattern)}
        self._bigrams |= {first + second for word in words for first, second in pairwise(word)}
        self._word_starts = {word[:2] for word in words}
        self._word_ends = {word[-2:] for word in words}
        self._masks = MaskIndex(terms)

    def propose_rewrites(self, transcript: Transcript) -> Iterator[Rewrite]:
        """The original text, and then its rewrites."""
        text = transcript.text
        yield Rewrite(0, text, 1.0, "original")
        alternatives = transcript.collect_alternatives()
        aligned = text.translate(ALIGNED)
        gaps = list(_GAP.finditer(text))
        edits = [*self._find_padding(aligned, gaps), *self._find_spellings(text, aligned)]
        for cluster in cluster_edits(edits):
            yield apply_edits(text, cluster, EDIT_SCORE)
        for gap in gaps:
            start, end = gap.span(1)
            if self._masks.has_neighbours(aligned[start - 1], aligned[end]) and not (
                EMOJI.fullmatch(gap[1]) or _is_misread_word(aligned, start, alternatives)
            ):
                yield from self._masks.fill_mask(text, aligned, start, end, gap[2])
        for match in EMOJI.finditer(text):
            yield from self._masks.fill_mask(text, aligned, *match.span(), match[0])
        for match in _PLACEHOLDER.finditer(text):
            yield from self._masks.fill_mask(text, aligned, *match.span(), "*")
        for index, options in alternatives.items():
            # Latin alternatives are skipped: short terms such as vx would appear by chance.
            if options := [option for option in options if HAN[0] <= option.text <= HAN[1]]:
                for option in self._select_alternatives(aligned, index, options):
                    rewrite = apply_edits(text, [Edit(index, option.text)], option.confidence)
                    yield rewrite._replace(kind="ocr_alternative")

    def _find_padding(self, aligned: str, gaps: list[re.Match[str]]) -> Iterator[Edit]:
        for gap in gaps:
            start, end = gap.span(1)
            if not gap[2].translate(FOLDED):
                # Rules ignore invisible characters, but the claim model reads them as spaces.
                yield Edit(start, " " * (end - start))
            elif not gap[2].translate(BARE):
                continue
            elif aligned[start - 1] + aligned[end] in self._bigrams:
                # In 最高5档 the digit counts the measure word that follows a complete word.
                ends_term = aligned[start - 2 : start] + aligned[end] in self._ngrams
                term_continues = aligned[end : end + 3] in self._ngrams and end + 3 <= len(aligned)
                is_quantity = ends_term and aligned[end] in MEASURE_WORDS
                if term_continues or not (is_quantity and is_word(aligned[start - 2 : start])):
                    yield Edit(start, " " * (end - start))
            elif len(gap[2]) == 1 and gap[2].isdigit() and self._joins_words(aligned, start, end):
                yield Edit(start, " " * (end - start))

    def _joins_words(self, aligned: str, start: int, end: int) -> bool:
        """Whether a gap is between two words of the patterns, as in 用于1中耳炎."""
        return (
            aligned[end : end + 2] in self._word_starts
            and aligned[end] not in MEASURE_WORDS
            and (aligned[start - 1] == "最" or aligned[start - 2 : start] in self._word_ends)
        )

    def _find_spellings(self, text: str, aligned: str) -> Iterator[Edit]:
        for match in _REPEATED_CHAR.finditer(aligned):
            start, end = match.span()
            if not self._bigrams.isdisjoint(
                (aligned[start - 1 : start + 1], aligned[end - 1 : end + 1])
            ):
                yield Edit(start, FILLER * (end - start - 1))
        for match in _PINYIN_GLOSS.finditer(text):
            yield Edit(match.start(), " " * len(match[0]))
        for match in _DASH_FOR_ONE.finditer(text):
            yield Edit(match.start() + 1, "一")
        for match in _LETTERS_FOR_ZEROS.finditer(aligned):
            yield Edit(match.start(), "100%")
        yield from find_replacements(text, aligned, self._bigrams)

    def _select_alternatives(
        self, aligned: str, index: int, options: list[Alternative]
    ) -> Iterator[Alternative]:
        """The options that form part of a term when placed at `index`."""
        left = aligned[max(index - 3, 0) : index].rstrip(_SEPARATORS)[-2:]
        right = aligned[index + 1 : index + 4].lstrip(_SEPARATORS)[:2]
        for option in options:
            char = option.text.translate(BARE)
            before, after = left[-1:] + char, char + right[:1]
            if before in self._bigrams or after in self._bigrams:
                ngrams = (before, after, left + char, before + right[:1], char + right)
                if not self._ngrams.isdisjoint(ngrams):
                    yield option


def _is_misread_word(aligned: str, index: int, alternatives: dict[int, list[Alternative]]) -> bool:
    """Whether the recogniser's best guess at `index` forms an ordinary word: 港 in 香□代购."""
    chars = [alternative.text.translate(BARE) for alternative in alternatives.get(index, [])[:1]]
    return any(is_word(aligned[index - 1] + c) or is_word(c + aligned[index + 1]) for c in chars)
