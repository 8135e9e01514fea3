"""Gzip and ZIP, and the limit on what any packed file may unpack to."""

import gzip
import shutil
import zlib
from pathlib import Path
from typing import NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from blockshrink.arrays import Floats
from blockshrink.errors import DataError
from blockshrink.formats.document import Writer
from blockshrink.signals import Signal

MAX_UNPACKED = 2**30
PART_BYTES = 2**20
ENCRYPTED = 0x1
"""The flag of a member that needs a password."""
DEFLATE_LEVEL = 2
"""On numbers in text, zlib's default takes three times as long to save 15%."""

Members = dict[ZipInfo, bytes]


def check_unpacked_size(size: int) -> None:
    if size > MAX_UNPACKED:
        raise DataError(
            f"it unpacks to over {MAX_UNPACKED / 2**30:g} GiB, which is the limit. "
            "Split it, or save the data as CSV or NPY"
        )


def gunzip(path: Path, target: Path) -> Path:
    """Unpack a file to `target` in constant memory, and return that."""
    try:
        with gzip.open(path) as packed, target.open("wb") as file:
            while part := packed.read(PART_BYTES):
                check_unpacked_size(file.tell() + len(part))
                file.write(part)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        cause = "it is cut short" if isinstance(error, EOFError) else error
        raise DataError(f"its compressed data is damaged ({cause}). Copy it again") from error
    return target


class GzipWriter(NamedTuple):
    """Packs into `target` what the `inner` writer writes to the scratch file `unpacked`."""

    inner: Writer
    unpacked: Path
    target: Path

    def put(self, signal: Signal, start: int, clean: Floats, errors: Floats | None) -> None:
        self.inner.put(signal, start, clean, errors)

    def finish(self) -> list[str]:
        notes = self.inner.finish()
        # With no name and no time in the header, the bytes are repeatable.
        with (
            self.unpacked.open("rb") as source,
            self.target.open("wb") as file,
            gzip.GzipFile("", "wb", DEFLATE_LEVEL, file, mtime=0) as packed,
        ):
            shutil.copyfileobj(source, packed, PART_BYTES)
        return notes


def read_zip(path: Path) -> Members:
    """Every member, unpacked and checked. Raises BadZipFile for any damage."""
    with path.open("rb") as file:
        try:
            archive = ZipFile(file)
            check_unpacked_size(sum(member.file_size for member in archive.infolist()))
            return {member: _unpacked(archive, member) for member in archive.infolist()}
        except (zlib.error, EOFError, NotImplementedError, OSError, UnicodeError) as error:
            raise BadZipFile(str(error) or "a member is cut short") from error


def _unpacked(archive: ZipFile, member: ZipInfo) -> bytes:
    if member.flag_bits & ENCRYPTED:
        raise DataError("it is encrypted. Save a copy without the password")
    # The stated size may be false, and zipfile stops at a given size only for these methods.
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise BadZipFile("a member is packed by another method than deflate")
    with archive.open(member) as file:
        return file.read(member.file_size + 1)


def write_zip(target: Path, members: Members) -> None:
    """The members keep their order, dates and methods, so that the bytes are repeatable."""
    with ZipFile(target, "w") as archive:
        for old, content in members.items():
            new = ZipInfo(old.filename, old.date_time)
            new.create_system, new.external_attr = old.create_system, old.external_attr
            archive.writestr(new, content, old.compress_type, DEFLATE_LEVEL)
