"""Tables in, validated labelled arrays out. The only code that reads input files."""

from .binary_table import binary
from .categorical_table import categorical, levels_of
from .count_table import counts
from .expression_table import expression
from .file import File
from .joined import join
from .like import read_like
from .measurements import curves, vectors
from .named_arrays import variables
from .region_series import series
from .sequence_table import sequences
from .time_course import timecourse

__all__ = [
    "File",
    "binary",
    "categorical",
    "counts",
    "curves",
    "expression",
    "join",
    "levels_of",
    "read_like",
    "sequences",
    "series",
    "timecourse",
    "variables",
    "vectors",
]
