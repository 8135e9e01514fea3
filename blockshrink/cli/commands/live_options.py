"""What `--live` cannot be combined with, and why."""

import codecs
from pathlib import Path

from blockshrink.cli.running.plan import Destinations
from blockshrink.errors import require
from blockshrink.estimator.settings import Settings
from blockshrink.formats import EXTENSIONS
from blockshrink.formats.document import Reading

DELAY = 128
"""The default of `--delay`, in rows."""
LEAST_FOR_DERIVATIVES = 32
"""With this delay, enough rows follow a header to tell which of its columns to rename."""


def check_live(
    inputs: list[str],
    where: Destinations,
    reading: Reading,
    settings: Settings,
    *,
    delay: int,
    has_range: bool,
) -> None:
    """Raise `SettingsError` for what needs a whole file, or another kind than a table of rows.

    `has_range` says whether `--noise-range` refers to the input itself.
    """
    for_files = {
        "--out-dir": where.out_dir,
        "--skip-existing": where.skip_existing,
        "--force": where.force,
        "--plot": where.plot,
        "--residual": where.residual,
        "--errors": where.errors,
        "--noise-range without --noise-from": has_range,
        "--axis": reading.axis,
    }
    for name, value in for_files.items():
        require(not value, f"{name} is for whole files, and not for --live. Drop one")
    require(
        len(inputs) <= 1 and not any(Path(name).is_dir() for name in inputs),
        "--live reads one input. Pipe it in, or name one file, pipe or device",
    )
    require(reading.format in (None, "csv"), "--live reads text tables only. Drop it, or --format")
    extension = where.output.suffix.lower() if where.output else ""
    require(
        EXTENSIONS.get(extension, "csv") == "csv",
        f"--live writes the table as it came, and not as {extension}. Give -o a name like out.csv",
    )
    require(
        not codecs.lookup(reading.encoding or "ascii").name.startswith(("utf-16", "utf-32")),
        f"--live does not read {reading.encoding}. Send UTF-8",
    )
    require(
        not settings.derivative or delay >= LEAST_FOR_DERIVATIVES,
        f"a derivative needs the rows that follow. Give --delay {LEAST_FOR_DERIVATIVES} or more",
    )
