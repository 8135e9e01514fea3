"""The release. CITATION.cff repeats it."""

__version__ = "0.3.0"
