"""The release. CITATION.cff repeats it."""

__version__ = "0.2.0"
