"""HDF5, which also underlies MAT 7.3, netCDF-4, NeXus and NWB. A copy of the file is changed."""

import posixpath
import re
import shutil
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from blockshrink.errors import DataError, missing_library
from blockshrink.formats import archive
from blockshrink.formats.document import Document, Reading
from blockshrink.formats.named import NO_NUMBERS, Array, Packing, holds_numbers, named_document

if find_spec("h5py"):
    import h5py

ELSEWHERE = "stored in another file"
UNKNOWN_FILTER = "packed by a filter that is not installed"
STACK = "a stack that is too large to read"
MARKERS = ("_FillValue", "missing_value")
OF_SAMPLES = ("scale_factor", "add_offset", "valid_range", "valid_min", "valid_max", "actual_range")
"""Attributes of the CF conventions that say what the stored numbers stand for."""
UNITS = ("units", "unit", "Units", "Unit")
NUMBERS = re.compile(r"(double|single|u?int\d+|(u?int\d+ |float )?(complex )?(matrix|scalar))?")
"""Classes of MATLAB and types of Octave. Text and logical values are stored as numbers too."""


class Member(NamedTuple):
    """A `dataset` in its `parent`, at the `path`, `name` and `group` that its `Array` will have."""

    path: str
    name: str
    group: str
    dataset: Any
    parent: Any


def read(path: Path, reading: Reading, scratch: Path) -> Document:
    return read_hdf5(path, reading, "hdf5")


def read_hdf5(path: Path, reading: Reading, kind: str) -> Document:
    if not find_spec("h5py"):
        raise DataError(missing_library("it is stored as HDF5, which", "h5py"))
    is_matlab = kind == "mat"
    try:
        with h5py.File(path, "r", locking=False) as file:
            walk = Walk(file, is_matlab=is_matlab)
            members, others = _readable(walk.members())
            arrays = [_array(each, walk.aliases(each), is_matlab) for each in members]
            sources = {m.path: (m.dataset.ref, walk.links[m.dataset.id]) for m in members}
    except (OSError, RuntimeError, LookupError, TypeError, ValueError) as error:
        if isinstance(error, DataError):
            raise
        raise DataError(f"its HDF5 is damaged ({error}). Copy or save it again") from error
    old = {each.path: each for each in arrays}

    def save(target: Path, changed: list[Array]) -> None:
        shutil.copyfile(path, target)
        if changed:
            with h5py.File(target, "r+", locking=False) as file:
                for array in changed:
                    reference, links = sources[array.path]
                    dataset = _fit_for(file[reference], links, array, old[array.path])
                    dataset[()] = array.values.T if is_matlab else array.values

    return named_document(kind, arrays, others, reading, save)


class Walk:
    """Finds a file's datasets by hard links and references, and so never leaves the file.

    `links` has the hard links to each dataset, of which one in a MATLAB cell has none.
    """

    def __init__(self, file: Any, *, is_matlab: bool) -> None:
        self._file, self._is_matlab = file, is_matlab
        self._found: dict[Any, list[Member]] = defaultdict(list)
        self._soft: dict[str, list[str]] = defaultdict(list)
        self._seen: set[Any] = set()
        self.links: dict[Any, list[str]] = defaultdict(list)
        self._enter(file, "", "/")

    def members(self) -> list[Member]:
        """Each dataset once. NeXus links it into a group of its own, together with its axes."""
        return [
            max(places, key=lambda each: _text(each.parent, "NX_class") == "NXdata")
            for places in self._found.values()
        ]

    def aliases(self, member: Member) -> tuple[str, ...]:
        paths = [each.path for each in self._found[member.dataset.id]]
        return (*paths, *(soft for path in paths for soft in self._soft.get(f"/{path}", ())))

    def _enter(self, parent: Any, group: str, link: str | None) -> None:
        for name in parent:
            found = parent.get(name, getlink=True)
            if isinstance(found, h5py.SoftLink):
                self._soft[posixpath.join(f"/{group}", found.path)].append(group + name)
            # Under such a name, MATLAB keeps the data of its cells and objects.
            elif isinstance(found, h5py.HardLink) and not (self._is_matlab and name[0] == "#"):
                item, holder, own = parent[name], parent, link and link + name
                if _is_octaves(item):
                    item, holder, own = item["value"], item, own and f"{own}/value"
                self._visit(Member(group + name, name, group, item, holder), own)

    def _visit(self, member: Member, link: str | None) -> None:
        path, name, group, item, _ = member
        is_dataset = isinstance(item, h5py.Dataset)
        refers = is_dataset and self._is_matlab and h5py.check_ref_dtype(item.dtype)
        if is_dataset and (not refers or item.external or item.is_virtual):
            self._found[item.id].append(member)
            self.links[item.id] += [link] if link else []
            return
        if item.id in self._seen:
            return
        self._seen.add(item.id)
        if isinstance(item, h5py.Group):
            self._enter(item, path + "/."[self._is_matlab], link and f"{link}/")
        elif refers:  # a cell, or a field of an array of structs
            archive.check_unpacked_size(8 * item.size)
            is_cell = _text(item, "MATLAB_class") == "cell"
            for number, reference in enumerate(item[()].ravel(), 1):
                within = f"{path}{{" if is_cell else f"{group[:-1]}({number})."
                own = f"{within}{number}}}" if is_cell else within + name
                self._visit(Member(own, name, within, self._file[reference], item), None)


def _readable(members: list[Member]) -> tuple[list[Member], list[tuple[str, str]]]:
    """Those whose numbers are read, and the (path, reason) of the others."""
    reasons = {each.path: _obstacle(each) for each in members}

    def size() -> int:
        datasets = (each.dataset for each in members if not reasons[each.path])
        return sum(max(each.nbytes, 8 * each.size) for each in datasets)

    if size() > archive.MAX_UNPACKED:  # a camera's frames must not keep the rest from being read
        stacks = (each for each in members if sum(n > 1 for n in each.dataset.shape or ()) > 2)
        reasons |= {each.path: STACK for each in stacks}
        archive.check_unpacked_size(size() or archive.MAX_UNPACKED + 1)
    others = [(path, reason) for path, reason in reasons.items() if reason]
    return [each for each in members if not reasons[each.path]], others


def _obstacle(member: Member) -> str:
    """Why a dataset's numbers are not read; empty if they are."""
    dataset, parent = member.dataset, member.parent
    if dataset.external or dataset.is_virtual:
        return ELSEWHERE
    dtype, kind = dataset.dtype, _text(dataset, "MATLAB_class")
    if _is_octaves(parent):
        kind = _decoded(parent["type"][()])
    is_plain = dataset.shape is not None and not dtype.metadata and holds_numbers(dtype)
    if not is_plain or not NUMBERS.fullmatch(kind) or "MATLAB_sparse" in parent.attrs:
        return NO_NUMBERS
    settings = dataset.id.get_create_plist()
    filters = (settings.get_filter(number)[0] for number in range(settings.get_nfilters()))
    return "" if all(map(h5py.h5z.filter_avail, filters)) else UNKNOWN_FILTER


def _array(member: Member, aliases: tuple[str, ...], is_matlab: bool) -> Array:
    path, name, group, dataset, parent = member

    def numbers(key: str) -> list[float]:
        found = np.ravel(dataset.attrs.get(key, []))
        return found.tolist() if found.dtype.kind in "fiu" else []

    values = np.asarray(dataset[()])
    missing = [each for key in MARKERS for each in numbers(key)]
    if values.dtype.kind in "fiu" and abs(float(dataset.fillvalue)) > 100:  # netCDF's default
        missing.append(dataset.fillvalue.item())
    packing = Packing(
        scale=(numbers("scale_factor") or [1.0])[0] or 1.0,
        offset=(numbers("add_offset") or [0.0])[0],
        missing=tuple(each for each in missing if each == each),
    )
    is_axis = _text(dataset, "CLASS") == "DIMENSION_SCALE" or name in _names(parent, "axes")
    line_names: tuple[str, ...] = ()
    if "pandas_type" in parent.attrs:
        is_axis = name in ("axis1", "index")
        if (kind := _text(dataset, "kind")).startswith("datetime64") and values.dtype == "i8":
            values = values.view(kind if kind.endswith("s]") else "M8[ns]")
        if (items := name.replace("_values", "_items")) != name and _is_own(parent, items):
            line_names = tuple(map(_decoded, parent[items][()]))
    return Array(
        path,
        name,
        group,
        values=values.T if is_matlab else values,
        unit=next(filter(None, (_text(dataset, key) for key in UNITS)), "").partition(" since ")[0],
        packing=packing,
        is_axis=is_axis or "axis" in dataset.attrs,
        aliases=aliases,
        coordinates=(*_names(dataset, "coordinates"), *_names(dataset, "axes")),
        line_names=line_names,
    )


def _is_octaves(item: Any) -> bool:
    """Whether it is a variable of Octave: a group with a `type` and a `value`."""
    is_marked = isinstance(item, h5py.Group) and "OCTAVE_NEW_FORMAT" in item.attrs
    return is_marked and _is_own(item, "type") and _is_own(item, "value")


def _is_own(parent: Any, name: str) -> bool:
    """Whether a group has a member of that name whose data lie in this file."""
    is_hard = isinstance(parent.get(name, getlink=True), h5py.HardLink)
    return is_hard and not any(getattr(parent[name], k, 0) for k in ("external", "is_virtual"))


def _decoded(text: object) -> str:
    return text.decode(errors="replace") if isinstance(text, bytes) else str(text)


def _text(item: Any, key: str) -> str:
    """An attribute's text; empty if there is none."""
    found = np.ravel(item.attrs.get(key, ""))
    return " ".join(_decoded(each) for each in found if isinstance(each, bytes | str))


def _names(item: Any, key: str) -> list[str]:
    return re.findall(r"[^\s:,]+", _text(item, key))


def _fit_for(dataset: Any, links: list[str], new: Array, old: Array) -> Any:
    """The dataset, or one in its place that can hold a derivative, a residual or errors."""
    if not new.is_derived:
        return dataset
    if new.values.dtype != old.values.dtype or dataset.scaleoffset is not None:
        dataset = _replaced(dataset, links, new.values.dtype)
    outdated = {*OF_SAMPLES, *MARKERS} if old.packing.missing else {*OF_SAMPLES}
    for key in outdated & {*dataset.attrs}:
        del dataset.attrs[key]
    if new.unit != old.unit:
        for key in {*UNITS} & {*dataset.attrs}:
            dataset.attrs[key] = np.bytes_(new.unit.encode())
    return dataset


def _replaced(dataset: Any, links: list[str], dtype: np.dtype) -> Any:
    """A dataset of another type, under each of the `links` of this one."""
    if not links:  # the references to it would be left dangling
        raise DataError("a cell of whole numbers cannot hold this result. Write .csv or .npy")
    file = dataset.file
    new = file.create_dataset_like(
        None, dataset, dtype=dtype, fillvalue=None, scaleoffset=None, track_times=False
    )
    for key, value in dataset.attrs.items():
        if key != "DIMENSION_LIST":
            new.attrs.create(key, value, dtype=dataset.attrs.get_id(key).dtype)
    if "MATLAB_class" in new.attrs and not dtype.names:
        new.attrs["MATLAB_class"] = np.bytes_(b"double")
    for old_dimension, dimension in zip(dataset.dims, new.dims, strict=True):
        for scale in old_dimension.values():
            old_dimension.detach_scale(scale)
            dimension.attach_scale(scale)
    for link in links:
        del file[link]
        file[link] = new
    return new
