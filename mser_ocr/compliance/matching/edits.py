"""Edits of a text, which never change a character's index: a removed one becomes a separator."""

from typing import Literal, NamedTuple

FILLER = "\u200b"  # a zero-width space, which every view drops
EDIT_SCORE = 0.7
# Characters kept on each side of an edit: a long term, and the context of its conditions.
_CONTEXT_SIZE = 60


class Rewrite(NamedTuple):
    """`text` replaces the original text from index `offset`."""

    offset: int
    text: str
    score: float
    kind: Literal["original", "edit", "ocr_alternative"] = "edit"


class Edit(NamedTuple):
    start: int
    replacement: str


def cluster_edits(edits: list[Edit]) -> list[list[Edit]]:
    """Group edits that can affect the same match."""
    clusters: list[list[Edit]] = []
    for edit in sorted(edits):
        if not clusters or edit.start - clusters[-1][-1].start > _CONTEXT_SIZE:
            clusters.append([])
        clusters[-1].append(edit)
    return clusters


def apply_edits(text: str, edits: list[Edit], score: float) -> Rewrite:
    offset = max(edits[0].start - _CONTEXT_SIZE, 0)
    chars = list(text[offset : edits[-1].start + len(edits[-1].replacement) + _CONTEXT_SIZE])
    for start, replacement in edits:
        chars[start - offset : start - offset + len(replacement)] = replacement
    return Rewrite(offset, "".join(chars), score)
