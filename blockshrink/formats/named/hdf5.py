"""HDF5, which also underlies MAT 7.3, netCDF-4, NeXus and NWB. A copy of the file is changed."""

import shutil
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from blockshrink.errors import DataError, missing_library
from blockshrink.formats.archive import check_unpacked_size
from blockshrink.formats.document import Document, Reading
from blockshrink.formats.named import NO_NUMBERS, Array, Packing, holds_numbers, named_document

ELSEWHERE = "stored in another file"
UNKNOWN_FILTER = "packed by a filter that is not installed"
MARKERS = ("_FillValue", "missing_value")
OF_PACKING = ("scale_factor", "add_offset", "valid_range", "valid_min", "valid_max", *MARKERS)
"""Attributes of the CF conventions that say what the stored numbers stand for."""
UNITS = ("units", "unit", "Units", "Unit")
MATLAB_NUMBERS = ("", "double", "single", "int", "uint")
"""Its classes, without their digits. Text and logical values are stored as numbers too."""


def read(path: Path, reading: Reading, scratch: Path) -> Document:
    return read_hdf5(path, reading, "hdf5")


def read_hdf5(path: Path, reading: Reading, kind: str) -> Document:
    if not find_spec("h5py"):
        raise DataError(missing_library("it is stored as HDF5, which", "h5py"))
    import h5py

    try:
        with h5py.File(path, "r", locking=False) as file:
            arrays, others, sources = _contents(file, is_matlab=kind == "mat")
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
                    _store(file[sources[array.path]], array, old[array.path], kind == "mat")

    return named_document(kind, arrays, others, reading, save)


def _contents(
    file: Any, *, is_matlab: bool
) -> tuple[list[Array], list[tuple[str, str]], dict[str, str]]:
    """The arrays, what holds no numbers, and the dataset of each array by its path."""
    import h5py

    datasets: dict[str, Any] = {}
    # This follows hard links only, and so never leaves the file.
    file.visititems(
        lambda name, item: datasets.update({name: item} if isinstance(item, h5py.Dataset) else {})
    )
    found = []
    for name, dataset in datasets.items():
        group, slash, own = name.rpartition("/")
        if not is_matlab:
            found.append((name, own, group + slash, dataset))
        elif not name.startswith("#"):  # where cells, arrays of structs and objects keep their data
            found += _matlab_members(
                dataset, name.replace("/", "."), own, (group + slash).replace("/", ".")
            )

    readable, others = [], []
    for path, own, group, dataset in found:
        if reason := _obstacle(dataset):
            others.append((path, reason))
        else:
            readable.append((path, own, group, dataset))
    check_unpacked_size(sum(max(each.nbytes, 8 * each.size) for *_, each in readable))
    arrays = [_array(*each, is_transposed=is_matlab) for each in readable]
    return arrays, others, {path: dataset.name for path, *_, dataset in readable}


def _matlab_members(
    dataset: Any, path: str, name: str, group: str
) -> list[tuple[str, str, str, Any]]:
    """The dataset, or what it refers to if it is a cell or the field of an array of structs."""
    import h5py

    if h5py.check_ref_dtype(dataset.dtype) is None or dataset.external or dataset.is_virtual:
        return [(path, name, group, dataset)]
    check_unpacked_size(8 * dataset.size)
    is_cell, members = _text(dataset, "MATLAB_class") == "cell", []
    for number, reference in enumerate(dataset[()].ravel(), 1):
        record = f"{group[:-1]}({number})."
        place = (
            (f"{path}{{{number}}}", name, f"{path}{{") if is_cell else (record + name, name, record)
        )
        item = dataset.file[reference]
        if isinstance(item, h5py.Dataset):
            members.append((*place, item))
        else:  # a struct in a cell
            links = (key for key in item if isinstance(item.get(key, getlink=True), h5py.HardLink))
            fields = ((key, item[key]) for key in links if isinstance(item[key], h5py.Dataset))
            members += [(f"{place[0]}.{key}", key, f"{place[0]}.", each) for key, each in fields]
    return members


def _obstacle(dataset: Any) -> str:
    """Why a dataset's numbers are not read; empty if they are."""
    import h5py

    if dataset.external or dataset.is_virtual:
        return ELSEWHERE
    dtype, settings = dataset.dtype, dataset.id.get_create_plist()
    is_plain = dataset.shape is not None and not dtype.hasobject and not dtype.metadata
    is_matlabs = (
        _text(dataset, "MATLAB_class").rstrip("0123456789") not in MATLAB_NUMBERS
        or "MATLAB_sparse" in dataset.parent.attrs
    )
    if is_matlabs or not (is_plain and holds_numbers(dtype)):
        return NO_NUMBERS
    filters = (settings.get_filter(number)[0] for number in range(settings.get_nfilters()))
    return "" if all(map(h5py.h5z.filter_avail, filters)) else UNKNOWN_FILTER


def _array(path: str, name: str, group: str, dataset: Any, *, is_transposed: bool) -> Array:
    def numbers(key: str) -> list[float]:
        found = np.ravel(dataset.attrs.get(key, []))
        return found.tolist() if found.dtype.kind in "fiu" else []

    values = np.asarray(dataset[()])
    packing = Packing(
        scale=(numbers("scale_factor") or [1.0])[0] or 1.0,
        offset=(numbers("add_offset") or [0.0])[0],
        missing=tuple(each for key in MARKERS for each in numbers(key) if each == each),
    )
    unit = next(filter(None, (_text(dataset, key) for key in UNITS)), "").partition(" since ")[0]
    is_axis = _text(dataset, "CLASS") == "DIMENSION_SCALE"
    return Array(path, name, group, values.T if is_transposed else values, unit, packing, is_axis)


def _text(dataset: Any, key: str) -> str:
    """An attribute's text; empty if there is none."""
    found = np.ravel(dataset.attrs.get(key, ""))
    text = found[0] if len(found) == 1 else ""
    text = text.decode(errors="replace") if isinstance(text, bytes) else text
    return str(text) if isinstance(text, str) else ""


def _store(dataset: Any, new: Array, old: Array, is_transposed: bool) -> None:
    """Put new values into a dataset. Those of another type or packing get a new one like it."""
    values = new.values.T if is_transposed else new.values
    if (values.dtype, new.packing) != (old.values.dtype, old.packing):
        dataset = _like(dataset, values.dtype)
    dataset[()] = values
    for key in UNITS if new.unit != old.unit else ():
        if key in dataset.attrs:
            dataset.attrs[key] = np.bytes_(new.unit.encode())


def _like(dataset: Any, dtype: np.dtype) -> Any:
    """A dataset of another type that takes the place of this one."""
    file, name = dataset.file, dataset.name
    if name.startswith("/#refs#"):  # the references to it would be left dangling
        raise DataError("a cell of whole numbers cannot hold this result. Write .csv or .npy")
    new = file.create_dataset_like(
        None, dataset, dtype=dtype, fillvalue=None, scaleoffset=None, track_times=False
    )
    for key, value in dataset.attrs.items():
        if key not in (*OF_PACKING, "DIMENSION_LIST"):
            new.attrs.create(key, value, dtype=dataset.attrs.get_id(key).dtype)
    if "MATLAB_class" in new.attrs and not dtype.names:
        new.attrs["MATLAB_class"] = np.bytes_(b"double")
    for old_dimension, dimension in zip(dataset.dims, new.dims, strict=True):
        for scale in old_dimension.values():
            old_dimension.detach_scale(scale)
            dimension.attach_scale(scale)
    del file[name]
    file[name] = new
    return new
