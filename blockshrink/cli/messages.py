"""One-line errors, and the user's own text made safe to show."""

import errno
import sys

REMEDIES = {
    errno.ENOENT: "Check the name, and that its folder exists",
    errno.ENOTDIR: "Check the name, and that its folder exists",
    errno.EACCES: "Check its permissions",
    errno.ELOOP: "Mend or remove the link",
    errno.EROFS: "Write somewhere else",
    errno.ENOSPC: "Free some space, here or in TMPDIR",
    errno.EDQUOT: "Free some space",
    errno.EFBIG: "Raise the limit on file size, or write somewhere else",
}


def printable(text: object) -> str:
    """With control characters spelled out, so that a name cannot steer the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def explain(error: Exception, subject: str = "") -> str:
    """The cause and the remedy. `subject` is the file that the message will be shown under."""
    if isinstance(error, MemoryError):
        return "there is not enough memory. Use fewer --jobs, or save the data as NPY"
    if not isinstance(error, OSError):
        return str(error)
    where = f"{error.filename}: " if error.filename and str(error.filename) != subject else ""
    remedy = REMEDIES.get(error.errno or 0, "Check the name and the disk")
    return f"{where}{(error.strerror or str(error)).lower()}. {remedy}"


def complain(message: str) -> None:
    print(f"blockshrink: {printable(message)}.", file=sys.stderr)
