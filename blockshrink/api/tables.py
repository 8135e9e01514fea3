"""Series and DataFrames of pandas and polars, and xarray's Datasets, as columns for Roles."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from blockshrink.api.inputs import (
    Arguments,
    Input,
    Outputs,
    as_array,
    axis_from,
    check_times,
    for_each_sample,
    gathered,
    in_unit,
    library_of,
    magnitude,
    placed,
    stated_unit,
    unit_of,
    with_deviations,
)
from blockshrink.arrays import Floats
from blockshrink.errors import DataError, SettingsError, require
from blockshrink.formats.table.cells import WIDEST, Cells, Dialect, split_cells
from blockshrink.formats.table.fields import Field, name_and_unit_lines, read_column
from blockshrink.roles import Roles, find_roles
from blockshrink.roles.columns import NUMBERS, TEXT, Column, Table, content
from blockshrink.roles.dates import stamps_of
from blockshrink.roles.names import derivative_unit
from blockshrink.signals import Signal, Wishes

ONE_TO_A_LINE = Dialect(delimiter=b"\x1f", decimal=b".", newline=b"\n", labelled=False)
_UNNAMED = re.compile(r"Unnamed: \d+(_level_\d+)?|column_\d+")
"""What pandas and polars call a column that has no name."""


class _Entry(NamedTuple):
    """A column or a level of the index, under the user's `key`.

    `place` counts the columns from 0, and is None in the index. A complex column gives an entry
    for each `part`. `values` are numbers, datetime64, timedelta64, or objects with None for a gap.
    """

    key: Any
    values: Floats
    place: int | None
    unit: str = ""
    part: str = ""
    is_label: bool = False


def read_table(data: Any, given: Arguments) -> Input:
    is_series = not hasattr(data, "columns") and not hasattr(data, "data_vars")
    dimensions = 1 if is_series else 2
    if given.axis is not None:
        require(given.axis in range(-dimensions, dimensions), f"the table has no axis {given.axis}")
        given = given._replace(axis=given.axis % dimensions)
    table = data.to_frame() if is_series else data
    entries = list(_entries(table))
    if not any(each.place is not None and len(each.values) for each in entries):
        raise DataError("the table is empty. Pass one with values")
    if given.times is not None and not _is_key(given.times, entries) and given.axis != 1:
        times = as_array(magnitude(given.times))
        check_times(times, len(entries[-1].values))
        entries.append(_Entry(object(), times, None, str(unit_of(given.times) or "")))
        given = given._replace(times=entries[-1].key)
    columns = _columns(entries)
    wishes = _wishes(entries, given, is_series)
    if is_series and columns[int(wishes.columns[0]) - 1].holds != NUMBERS:
        columns = _as_numeric(columns, entries)
    (roles,) = find_roles([Table(columns)], wishes)
    signals = _with_arguments(roles, entries, given)
    measured = [each for each in signals if not each.left_alone]

    def assemble(outputs: Outputs, derivative: int, are_errors: bool) -> Any:
        new = _new_columns(outputs, roles.across, columns, entries, keeps_gaps=not are_errors)
        frame = _with_columns(table, new)
        if derivative and library_of(data) == "xarray":
            _mend_units(frame, outputs, entries, derivative, given.rate)
        if not is_series:
            return frame
        return frame.iloc[:, 0].rename(data.name) if library_of(data) == "pandas" else frame[:, 0]

    count = len(entries[-1].values)
    return Input(
        signals,
        roles.others,
        shape=(count,) if is_series else (count, len({each.place for each in entries} - {None})),
        axis=1 if roles.across else 0,
        assemble=assemble,
        arrange=_arrangement(data, measured, entries, roles, is_series),
        place=partial(_place, data, roles),
    )


def _entries(frame: Any) -> Iterator[_Entry]:
    """The levels of the index, unless it only numbers the rows, and then the columns."""
    if library_of(frame) == "pandas":
        index = frame.index
        if index.name or index.dtype.kind not in "iu" or np.any(index != np.arange(len(index))):
            for level, name in enumerate(index.names):
                yield _Entry(name, _values(index.get_level_values(level)), None, is_label=True)
        columns = [(key, column, "") for key, column in frame.items()]
    elif library_of(frame) == "polars":
        columns = [(column.name, column, "") for column in frame.get_columns()]
    else:
        if len({each.dims for each in frame.data_vars.values()}) > 1 or len(frame.sizes) != 1:
            raise DataError("the Dataset is no table of one dimension. Pass each variable alone")
        for key, each in frame.coords.items():
            if each.ndim:
                yield _Entry(key, _values(each), None, stated_unit(each), is_label=True)
        columns = [(key, each, stated_unit(each)) for key, each in frame.data_vars.items()]

    for place, (key, column, unit) in enumerate(columns):
        if unit_of(getattr(column, "data", None)) or str(column.dtype).startswith("pint"):
            raise DataError(f"the column {key!r} holds quantities. Pass them as an array")
        values = _values(column)
        if values.dtype.kind == "c":
            yield _Entry(key, values.real, place, unit, part=".real")
            yield _Entry(key, values.imag, place, unit, part=".imag")
        else:
            is_label = str(column.dtype).lower().startswith(("categor", "enum"))
            yield _Entry(key, values, place, unit, is_label=is_label)


def _values(column: Any) -> Floats:
    if library_of(column) == "pandas" and column.dtype.kind in "fiu":
        return np.asarray(column.astype(float))
    if library_of(column) == "polars" and column.dtype.is_numeric():
        return np.asarray(column.cast(float))
    if library_of(column) == "polars" and column.dtype.is_nested():
        return np.full(len(column), "nested", object)
    values = as_array(column)
    if values.dtype.kind in "fiuc":
        return values.astype(complex if values.dtype.kind == "c" else float, copy=False)
    if values.dtype.kind in "Mm" or library_of(column) != "pandas":
        return values
    return np.asarray(column.to_numpy(object, na_value=None))


def _columns(entries: list[_Entry]) -> list[Column]:
    """Named as the command would name them, also under a header of several lines."""
    keys = [each.key for each in entries if each.place is not None]
    are_numbered = all(isinstance(key, int) and key == at for at, key in enumerate(keys))
    named, with_units = 0, None
    if has_levels := all(isinstance(key, tuple) for key in keys):
        lines = [[_word(key) for key in line] for line in zip(*keys, strict=False)]
        named, with_units = name_and_unit_lines(lines[::-1])

    columns = []
    for number, entry in enumerate(entries, 1):
        words, name, unit = [], _word(entry.key), entry.unit
        if entry.place is not None and has_levels:
            words = [_word(each) for each in entry.key[::-1]]
            name = words[named]
            unit = "" if with_units is None else words[with_units].strip("()[] ")
        elif entry.place is not None and are_numbered:
            name = ""
        label = name or ("index" if entry.place is None else f"column {entry.place}")
        field = Field(number, slice(0), name, unit, other_names=tuple(words[:named]))
        column = _column(field, entry.values)
        columns.append(replace(column, label=label + entry.part, is_index=entry.is_label))
    return columns


def _word(key: Any) -> str:
    is_unnamed = key is None or type(key) is object or _UNNAMED.fullmatch(str(key))
    return "" if is_unnamed else str(key).strip()


def _column(field: Field, values: Floats) -> Column:
    if values.dtype.kind not in "fMm":  # text is read as in a file, for its dates and numbers
        cells, index = _as_cells(values)
        column = read_column(cells, replace(field, index=index), "utf_8")
        # A comma in a number may also mark decimals, and there is no --decimal to ask.
        is_unsure = column.holds == NUMBERS and any(shape.grouped for shape in cells.shapes)
        return replace(column, holds=TEXT if is_unsure else column.holds, notes=())

    present = ~np.isnan(values)
    count = int(np.count_nonzero(present))
    column = Column(field.number, "", values, field.name, field.unit, field.other_names)
    if values.dtype.kind == "f":
        return replace(column, holds=content(len(values), numbers=count), filled=present.mean())
    return replace(
        column,
        numbers=np.full(len(values), np.nan),
        holds=content(len(values), numbers=0, dates=count),
        texts=_Spelled(values),
        stamps=stamps_of(values, values[present.argmax()]) if count else None,
    )


class _Spelled:
    def __init__(self, values: Floats) -> None:
        self._values = values

    def __getitem__(self, row: int) -> str:
        return str(self._values[row])

    def codes(self, stop: int) -> Floats:
        return self._values[:stop]


def _as_cells(values: Floats) -> tuple[Cells, Floats]:
    """A cell for each distinct text, and each row's cell."""
    cell_of: dict[str, int] = {}
    texts = ("" if each is None else str(each) for each in values.tolist())
    index = np.array([cell_of.setdefault(text, len(cell_of)) for text in texts])
    lines = (re.sub(r"[\r\n\x1f]", " ", text[: WIDEST**2]) for text in cell_of)
    data = "\n".join([*lines, "end\n"]).encode(errors="replace")
    return split_cells(data, ONE_TO_A_LINE, multiline=False), index


def _as_numeric(columns: list[Column], entries: list[_Entry]) -> list[Column]:
    """A Series is a signal however few its values are."""
    found = list(columns)
    for at, entry in enumerate(entries):
        if entry.place is not None:
            if entry.values.dtype.kind != "f":
                raise DataError("the Series holds no numbers. Convert it to numbers")
            found[at] = replace(columns[at], holds=NUMBERS)
    return found


def _wishes(entries: list[_Entry], given: Arguments, is_series: bool) -> Wishes:
    def numbers(keys: Sequence[Any]) -> tuple[str, ...]:
        found = []
        for key in keys:
            own = [str(at) for at, each in enumerate(entries, 1) if _is_called(each, key)]
            if not own:
                raise SettingsError(f"there is no column {key!r}. Name a column of the table")
            found += own
        return tuple(found)

    def named(argument: Any) -> str | None:
        return numbers([argument])[0] if _is_key(argument, entries) else None

    chosen = numbers(given.columns)
    if is_series:
        chosen = tuple(str(at) for at, each in enumerate(entries, 1) if each.place is not None)
    is_upright = given.axis is None and (is_series or chosen or given.breaks)
    return Wishes(
        columns=chosen,
        by=numbers(given.by),
        times=named(given.times),
        uncertainty=named(given.sigma),
        axis=0 if is_upright else given.axis,
        breaks=tuple(given.breaks),
        rate=given.rate,
        only_noise=given.only_noise,
    )


def _is_key(argument: Any, entries: list[_Entry]) -> bool:
    """Whether an argument names a column, and does not give its values."""
    if isinstance(argument, tuple):
        return any(each.key == argument for each in entries)
    return not (argument is None or isinstance(argument, dict) or np.ndim(magnitude(argument)))


def _is_called(entry: _Entry, key: Any) -> bool:
    return bool(entry.key == key or (isinstance(entry.key, tuple) and key in entry.key))


def _with_arguments(roles: Roles, entries: list[_Entry], given: Arguments) -> list[Signal]:
    """The signals with those arguments applied that Roles does not take."""
    signals = roles.signals
    if roles.across:
        times, keys = given.times, [each.key for each in entries[roles.across]]
        if times is None and all(hasattr(key, "to_numpy") for key in keys):  # dates or durations
            times = [key.to_numpy() for key in keys]
        axis = None if times is None else axis_from(times, given.rate)
        whole = [replace(each, samples=_padded(each, len(keys))) for each in signals]
        signals = placed(whole, axis, given.breaks, len(keys)) if axis or given.breaks else signals
    elif along := roles.panels[0].along:
        # Like `times`, a bare index is taken for seconds, which only hum relies on.
        is_index = entries[along.columns[0].number - 1].place is None
        if is_index and not (given.rate or along.axis.unit):
            signals = [
                replace(each, axis=each.axis and each.axis._replace(seconds=1.0))
                for each in signals
            ]
    if given.sigma is None:
        return signals

    numbers = list(dict.fromkeys(each.column for each in signals if not each.left_alone))
    if _is_key(given.sigma, entries):
        sigma = next(each.values for each in entries if _is_called(each, given.sigma))
    else:
        sigma = in_unit(given.sigma, None, "sigma")
        keys = [] if roles.across else [entries[number - 1].key for number in numbers]
        if keys and hasattr(sigma, "keys") and all(key in sigma for key in keys):
            sigma = np.transpose([sigma[key] for key in keys])
    if roles.across:
        lines = for_each_sample(sigma, (len(numbers), len(entries[roles.across])), axis=1)
    else:
        lines = for_each_sample(sigma, (len(entries[-1].values), len(numbers)), axis=0)
    deviations = dict(zip(numbers, lines, strict=False))
    return [
        each if each.left_alone else with_deviations(each, deviations[each.column])
        for each in signals
    ]


def _padded(signal: Signal, length: int) -> Floats:
    return np.append(signal.samples[:], np.full(length - len(signal.samples), np.nan))


def _new_columns(
    outputs: Outputs,
    across: slice | None,
    columns: list[Column],
    entries: list[_Entry],
    *,
    keeps_gaps: bool,
) -> dict[int, Floats]:
    """The new content of each column that has any, by its place."""
    count = len(entries[-1].values)
    indices = range(len(entries))[across] if across else sorted({s.column - 1 for s in outputs})
    numbers = np.array([columns[at].numbers for at in indices]).reshape(-1, count)
    new_values = dict(zip(indices, numbers, strict=True))
    for signal, new in outputs.items():
        line = numbers[:, signal.column - 1] if across else new_values[signal.column - 1]
        rows = signal.rows_at(slice(len(new)))
        line[rows] = np.where(
            np.isfinite(signal.samples[:]), new, line[rows] if keeps_gaps else np.nan
        )

    changed = {entries[at].place for at in indices}
    found: dict[int, Floats] = {}
    for at, entry in enumerate(entries):
        if entry.place is None or entry.place not in changed:
            continue
        values = new_values.get(at, entry.values)
        if entry.part == ".imag":
            values = np.column_stack((found[entry.place], values)).view(complex).ravel()
        elif entry.values.dtype.kind != "f":
            values = _respelled(entry.values, columns[at].numbers, values)
        found[entry.place] = values
    return found


def _respelled(objects: Floats, old: Floats, new: Floats) -> Floats:
    """Numbers that came as text go back as text, among whatever else the column holds."""
    cells, index = _as_cells(objects)
    found = objects.astype(object)
    for row in np.flatnonzero(np.isfinite(old) & (new != old)).tolist():
        number = float(new[row])
        text, (start, stop) = cells.text(index[row]), cells.shapes[cells.shape_ids[index[row]]].span
        spelled = f"{text[:start].decode()}{number!r}{text[stop:].decode()}"
        found[row] = spelled if isinstance(found[row], str) else number
    return found


def _with_columns(frame: Any, new: dict[int, Floats]) -> Any:
    """A copy of the table with new content in the columns at some places."""
    if library_of(frame) == "pandas":
        copy = frame.copy()
        floats = [place for place, values in new.items() if values.dtype.kind == "f"]
        if floats:  # at once, since a matrix may have thousands
            copy.isetitem(floats, np.column_stack([new[place] for place in floats]))
        for place in new.keys() - floats:
            dtype = frame.dtypes.iloc[place] if new[place].dtype == object else complex
            copy.isetitem(place, type(frame.iloc[:, 0])(new[place], frame.index, dtype).array)
        return copy
    if library_of(frame) == "polars":
        return frame.with_columns(_like_polars(frame[:, at], each) for at, each in new.items())
    variables = list(frame.data_vars.values())
    arrays = [variables[at].copy(data=values).drop_encoding() for at, values in new.items()]
    return frame.assign({array.name: array for array in arrays})


def _like_polars(old: Any, values: Floats) -> Any:
    new = type(old)(old.name, values if values.dtype.kind == "f" else values.tolist())
    return new.set(old.is_null(), None) if values.dtype.kind == "f" else new


def _mend_units(
    dataset: Any, outputs: Outputs, entries: list[_Entry], order: int, rate: float | None
) -> None:
    """Give the variables that now hold a derivative its unit, or none if that is not known."""
    for signal in outputs:
        entry = entries[signal.column - 1]
        per = signal.axis.stated_unit if signal.axis else "s" if rate else ""
        dataset[entry.key].attrs.pop("units", None)
        if unit := derivative_unit(entry.unit, per, order):
            dataset[entry.key].attrs["units"] = unit


def _arrangement(
    data: Any, signals: list[Signal], entries: list[_Entry], roles: Roles, is_series: bool
) -> Callable[[list[Any]], Any]:
    """A single Series has plain figures. Others are keyed by column and group, or by row."""
    if is_series and len(signals) == 1:
        return _only
    is_pandas = library_of(data) == "pandas"
    keys = []
    for signal in signals:
        if roles.across:
            keys.append(data.index[signal.column - 1] if is_pandas else signal.column - 1)
            continue
        entry = entries[signal.column - 1]
        more = (*filter(None, [entry.part[1:]]), *(value for _, value in signal.group))
        own = entry.key if isinstance(entry.key, tuple) else (entry.key,)
        keys.append((*own, *more) if more else entry.key)
    if not is_pandas:
        return partial(_as_dictionary, keys)
    return partial(_as_series, type(data if is_series else data.iloc[:, 0]), keys)


def _only(figures: list[Any]) -> Any:
    return figures[0]


def _as_dictionary(keys: list[Any], figures: list[Any]) -> dict[Any, Any]:
    return dict(zip(keys, figures, strict=True))


def _as_series(series: Any, keys: list[Any], figures: list[Any]) -> Any:
    are_levels = keys and all(isinstance(key, tuple) and len(key) == len(keys[0]) for key in keys)
    return series(gathered(figures), [*map(list, zip(*keys, strict=True))] if are_levels else keys)


def _place(data: Any, roles: Roles, index: int) -> str:
    if library_of(data) != "pandas" or roles.across:
        return f"index {index}"
    label = data.index[index]
    return f"{label:.10g}" if isinstance(label, float) else str(label)
