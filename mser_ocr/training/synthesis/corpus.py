"""Text to render: the user's lines, mixed with generated prices, codes and random characters."""

import random
import re
import string
from pathlib import Path

import opencc

from mser_ocr.errors import read_utf8
from mser_ocr.text import is_han
from mser_ocr.training.alphabet import GREEK, HIRAGANA, KATAKANA, SYMBOLS, to_classes

_WORDS = """the and for with new sale free size made in china fashion style design quality natural
product best hot price color cotton water skin care power model original brand shop store love"""
# 9 is a digit, A a capital, a a small letter and W a word.
_PATTERNS = """¥99.9|¥999|99元|9.9折|99%|100%|999g|999ml|99cm|9.9kg|99×99cm|99*99*9mm|99℃|9-99|2099
19999999999|400-999-9999|0999-99999999|QQ:999999999|TEL:999-99999999|AA-9999|A99|AAA999A|999V|99W
www.W.com|http://W.taobao.com|shop999999999.taobao.com|W999.1688.com|W@W.cn|2099.99.99|9/9|NO.9
(W)|W&W|W's|W-W|W.|W,|W!|W:|9+9|$99.99|#99|aaa_999|99999|9|99|999|AAAA|aaaaaa|Aaaaa"""
# Sellers substitute these for the key to evade filters. The reader must report what is printed.
_OBFUSCATIONS = {
    "最": "蕞醉",
    "微": "薇徽威",
    "信": "芯倍",
    "第": "弟",
    "顶": "鼎項",
    "疗": "辽",
    "药": "约",
}
# Each resembles a rule, a frame or several characters. Losing the 一 of 第一 loses a violation.
_SPARSE = "一一一一一一一一二二三厂工十口品"
# These never start a word.
_SMALL_KANA = "ぁぃぅぇぉっゃゅょァィゥェォッャュョー"
_SLOTS = {"9": string.digits, "A": string.ascii_uppercase, "a": string.ascii_lowercase}


def load_stock_phrases() -> list[str]:
    return Path(__file__).with_name("stock_phrases.txt").read_text("utf-8").split()


def read_text_files(directory: Path) -> list[list[str]]:
    return [read_utf8(path).splitlines() for path in sorted(directory.rglob("*.txt"))]


class Corpus:
    def __init__(self, alphabet: str, sources: list[list[str]], labelled: list[str]) -> None:
        self._han = [char for char in alphabet if is_han(char)]
        self._marks = string.punctuation + SYMBOLS
        self._sources = [kept for lines in sources if (kept := [s for s in lines if s.strip()])]
        # The square root keeps one huge file from dominating.
        self._weights = [sum(map(len, lines)) ** 0.5 for lines in self._sources]
        self._sources.append([s for s in labelled if any(map(is_han, s))] + load_stock_phrases())
        self._weights.append(max(1, sum(self._weights) / 9))
        everything = to_classes(" ".join(" ".join(lines) for lines in self._sources))
        self._brands = sorted(set(re.findall("[A-Za-z]{2,12}", everything))) + _WORDS.split()
        self._words = re.findall("[A-Za-z]{2,14}", " ".join(labelled)) + _WORDS.split() * 10
        self._patterns = _PATTERNS.replace("\n", "|").split("|")
        self._traditional = [opencc.OpenCC(region) for region in ("s2tw", "s2hk")]

    def sample_line(self, rng: random.Random) -> str:
        roll = rng.random()
        if roll < 0.16:
            return self._sample_latin(rng)
        if roll < 0.18:
            return self._sample_japanese(rng)
        text = self.sample_chinese(rng)
        if roll < 0.195:
            index = rng.randint(0, len(text))
            letter = rng.choice(GREEK + "αβγω" * 4) + rng.choice(("", "", "-"))
            return text[:index] + letter + text[index:]
        return text

    def sample_chinese(self, rng: random.Random, length: int | None = None) -> str:
        count = length or rng.choice((1, 2, 3, 4, 4, 5, 6, 7, 8, 9, 10, 12, 14, 18))
        if rng.random() < 0.09:
            return "".join(rng.choices(self._han, k=count))
        source = rng.choice(rng.choices(self._sources, self._weights)[0])
        start = 0 if rng.random() < 0.2 else rng.randint(0, max(0, len(source) - count))
        text = source[start : start + count]
        if rng.random() < 0.08:
            text = rng.choice(self._traditional).convert(text)
        # Random substitutions stop the reader from correcting an obfuscation by its context.
        chars = [self._substitute_character(char, rng) for char in text]
        if rng.random() < 0.2:
            extra = rng.choice((" ", " ", rng.choice(self._marks), self._sample_code(rng)))
            chars.insert(rng.randint(0, len(chars)), extra)
        return "".join(chars).strip() or self.sample_chinese(rng)

    def sample_sparse(self, rng: random.Random) -> str:
        """Return a few characters, one of them with few strokes and most often at an end."""
        chars = list(self.sample_chinese(rng)[: rng.randint(1, 5)])
        chars.insert(rng.choice((0, len(chars), rng.randint(0, len(chars)))), rng.choice(_SPARSE))
        return "".join(chars).strip()

    def _substitute_character(self, char: str, rng: random.Random) -> str:
        if char in _OBFUSCATIONS and rng.random() < 0.3:
            return rng.choice(_OBFUSCATIONS[char])
        return rng.choice(self._han) if rng.random() < 0.035 else char

    def _sample_japanese(self, rng: random.Random) -> str:
        """Return runs of random kana, mixed with Chinese words."""
        runs = []
        for _ in range(rng.choice((1, 1, 2, 3))):
            script = rng.choice((HIRAGANA, KATAKANA + "ーーーンンスルトッ"))
            runs.append("".join(rng.choices(script, k=rng.randint(2, 7))).lstrip(_SMALL_KANA))
        for _ in range(rng.choice((0, 1, 1, 2))):
            runs.insert(rng.randint(0, len(runs)), self.sample_chinese(rng, rng.randint(1, 4)))
        return "".join(runs)

    def _sample_latin(self, rng: random.Random) -> str:
        case = rng.choice((str.upper, str.upper, str.lower, str.title, str.capitalize))
        parts = [
            self._sample_code(rng) if rng.random() < 0.3 else case(self._sample_word(rng))
            for _ in range(rng.choice((1, 1, 2, 2, 3, 4)))
        ]
        return " ".join(parts)

    def _sample_word(self, rng: random.Random) -> str:
        return rng.choice(rng.choice((self._brands, self._words)))

    def _sample_code(self, rng: random.Random) -> str:
        def fill_slot(slot: re.Match[str]) -> str:
            return self._sample_word(rng).lower() if slot[0] == "W" else rng.choice(_SLOTS[slot[0]])

        pattern = rng.choice(self._patterns)
        return re.sub("[9W]" if "." in pattern else "[9AaW]", fill_slot, pattern)


class OversamplingCorpus(Corpus):
    """Another corpus, with `characters` substituted into half of its lines."""

    def __init__(self, corpus: Corpus, characters: str) -> None:
        vars(self).update(vars(corpus))
        self._oversampled = characters

    def sample_line(self, rng: random.Random) -> str:
        roll = rng.random()
        if roll < 0.1:
            return self._sample_japanese(rng)
        rate = 0.7 if roll < 0.6 else 0
        text = super().sample_line(rng)
        return "".join(rng.choice(self._oversampled) if rng.random() < rate else c for c in text)
