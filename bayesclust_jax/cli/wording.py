"""The library's messages, reworded for someone who typed options rather than arguments."""

import re
from collections.abc import Collection

_WORD = re.compile(
    r"""(?<!\w)(?:'[^']*'|"[^"]*")"""  # the user's own text
    r"|(?<![\w/\\-])(?P<name>[a-z_]+)(?:"
    r"(?P<mark>=True\b|=(?=['\"])|=(?![\w/\\]))"
    r"|(?![\w/\\=-]|\.\w)(?P<subject>(?= must ))?"
    r")"
)
_NEVER_PROSE = ("seed", "thinning")
_PYTHON_ADVICE = {
    r", or load it yourself and pass the DataFrame or AnnData": "",
    r"For the sample sheet, that is in bc.data.File": (
        "That option is for the data alone, so save the sample sheet as a plain CSV file"
    ),
    r"read the table with bc.data.categorical": "add --categorical",
    r", bin it, or declare its levels=": ", or bin it",
    r'method="(map|ml)"': r"--method \1",
    r"Keep it with exclude=, or give a DataFrame .*": "It needs one value per individual.",
    r"such as \[1, 0.7, ([\d.]+)\]": r"such as 1,0.7,\1",
    r"heats=8": "--heats 8",
    r"header=False": "--no-header",
    r"Pool the variances \('homo'\)": "Use --method STh, HTh or OTh",
    r"Leave residual_sd at its default, .*\), or": "Leave out --direct-priors, or",
    r", or a list of distinct devices .*": ".",
    r'"all", a number from': "all, or a number from",
}


def in_options(message: str, names: Collection[str]) -> str:
    """One line, with the arguments in `names` as options: `times=` as `--times`, and so on.

    An argument that is also a common word counts only before "=", or in an opening "name must".
    """

    def as_option(word: re.Match[str]) -> str:
        name, mark = word["name"], word["mark"] or ""
        opens = word["subject"] is not None and word.start() == 0
        if name not in names or not (mark or opens or "_" in name or name in _NEVER_PROSE):
            return word[0]
        has_value = mark == "=" and word.string.startswith(("'", '"'), word.end())
        return option(name) + " " * has_value

    for advice, replacement in _PYTHON_ADVICE.items():
        message = re.sub(advice, replacement, message)
    return " ".join(_WORD.sub(as_option, message).splitlines())


def option(name: str) -> str:
    return "--" + name.replace("_", "-")
