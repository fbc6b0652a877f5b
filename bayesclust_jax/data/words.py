"""When two cells say the same thing, and the order in which answers belong."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from .cells import MINUS_SIGN, MISSING
from .grid import natural_key

ABSENT = frozenset(code.casefold() for code in MISSING)
YES = ("yes", "y", "true", "t")
NO = ("no", "n", "false", "f")
_SCALES = [
    [*NO, "maybe", *YES],
    *(
        scale.split(",")
        for scale in [
            "strongly disagree,disagree,somewhat disagree,slightly disagree,neutral,undecided,"
            "neither agree nor disagree,slightly agree,somewhat agree,agree,strongly agree",
            "very dissatisfied,dissatisfied,somewhat dissatisfied,neutral,somewhat satisfied,"
            "satisfied,very satisfied",
            "very unlikely,unlikely,neutral,likely,very likely",
            "never,rarely,seldom,occasionally,sometimes,often,usually,very often,always",
            "very poor,poor,fair,average,good,very good,excellent",
            "none,very low,low,medium,moderate,high,very high",
            "none,mild,moderate,severe,very severe",
        ]
    ),
]


def spelling(cell: Any) -> str:
    """A cell as text, less spare spaces and a full stop, with one way to write each number."""
    text = unicodedata.normalize("NFKC", cell.decode() if isinstance(cell, bytes) else str(cell))
    text = re.sub(r"^([^.]*\w\w)\.$", r"\1", " ".join(text.split()))
    number = number_in(text)
    if number is None or abs(number) >= 1e15:
        return text
    return str(int(number)) if number.is_integer() else repr(number)


def word(cell: Any) -> str:
    """Equal for cells that mean the same: Yes and yes, 1 and 1.0."""
    return spelling(cell).casefold()


def loose_word(text: str) -> str:
    """Equal for labels that differ only in case, spacing or a final full stop."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")


def number_in(text: str) -> float | None:
    if "_" in text:
        return None
    try:
        number = float(re.sub(r",(?=\d\d?$)", ".", text.replace(MINUS_SIGN, "-")))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def in_natural_order(words: Iterable[str]) -> list[str]:
    """Numbers by size, then the words of a known scale, then the rest alphabetically."""
    words = set(words)
    scale = max(_SCALES, key=lambda scale: len(words.intersection(scale)))
    if len(words.intersection(scale)) < 2:
        scale = []

    def rank(text: str) -> tuple[int, Any]:
        if (number := number_in(text)) is not None:
            return 0, (number, text)
        return (1, scale.index(text)) if text in scale else (2, natural_key(text))

    return sorted(words, key=rank)
