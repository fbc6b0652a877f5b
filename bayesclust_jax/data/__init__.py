"""Tables in, validated labelled arrays out. The only code that reads input files."""

from .time_course import timecourse

__all__ = ["timecourse"]
