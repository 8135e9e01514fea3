"""From the bytes of a live table to the bytes that go out, whatever carries them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from blockshrink.cli.display.axis_label import axis_label
from blockshrink.cli.running.job import NO_SIGNALS
from blockshrink.cli.running.outcome import Outcome, Request, Treated
from blockshrink.cli.running.plan import Task
from blockshrink.estimator.live import Finished, Recent, denoise_live, schedule_for
from blockshrink.estimator.live.channel import LiveChannel
from blockshrink.formats.document import Writing
from blockshrink.formats.table.live import LiveTable
from blockshrink.formats.table.live.lines import LineCutter, may_be_header
from blockshrink.formats.table.live.series import RecentSignal
from blockshrink.formats.table.live.writer import NewValues
from blockshrink.signals import Signal, channel_of

HISTORIES = 2
"""This many times a signal's history is kept of the lines. A long table's groups share them."""
HOPS_AT_ONCE = 64
"""When input is waiting, up to this many hops are denoised together."""
LONGEST_HEADER = 4
"""A header that has to change waits for its first row, if it has no more lines than this."""
MOST_SILENT = 256
"""Of the groups that have fallen silent, only the newest so many stay in the summary."""
MOST_NOTES = 8
"""Different notes that are kept on one signal."""
SHARE_OF_ERROR = 1 / 32
"""The last digit is this fine beside the noise, as in files, or beside a derivative's error."""


class _Hop(NamedTuple):
    """The lines that are `due` once all before the `horizon` have arrived."""

    due: range
    horizon: int


@dataclass
class _Followed:
    """A signal as it was last seen, its sample rate in Hz, and the estimator's memory of it.

    `last_line` is the latest in which it had a sample.
    """

    signal: Signal
    rate: float | None
    last_line: int = 0
    live: LiveChannel = field(default_factory=LiveChannel)
    notes: dict[str, None] = field(default_factory=dict)


class LiveSession:
    """Takes the input in parts of any size, and gives each line back within `delay` lines."""

    def __init__(self, request: Request, delay: int) -> None:
        self._request, self._schedule = request, schedule_for(delay)
        writing = Writing("append" if request.append else "replace", request.settings.derivative)
        self._table = LiveTable(request.reading, writing, HISTORIES * self._schedule.history)
        self._reshapes = writing.reshapes
        self._cutter = LineCutter()
        self._followed: dict[object, _Followed] = {}
        self._dropped = 0
        self._written = self._scheduled = 0

    def feed(self, data: bytes) -> Iterator[bytes]:
        """The output that this input releases."""
        self._table.extend(self._cutter.cut(data))
        return self._release(has_ended=False)

    def finish(self, *, was_cut_off: bool = False) -> Iterator[bytes]:
        """The remaining output. If the input `was_cut_off`, a last unfinished line is no row."""
        last = self._cutter.take_unfinished()
        if last and not was_cut_off:
            self._table.extend([last])
        yield from self._release(has_ended=True)
        if last and was_cut_off:
            yield last

    def unwritten(self) -> bytes:
        """The input that has not gone out, as it came."""
        lines = self._table.lines(self._written, self._table.arrived)
        return b"".join(lines) + self._cutter.take_unfinished()

    def outcome(self, task: Task) -> Outcome:
        table = self._table
        if not table.layout:
            return Outcome(task, error=str(table.finder.failure))
        # The first few rows may have shown signals that were none.
        measured = {each.signal.column for each in table.layout.measurements.values()}
        keys = list(table.layout.keys.values())
        followed = [
            each
            for each in self._followed.values()
            if each.live.account.has_changed
            or (each.signal.column in measured and [key for key, _ in each.signal.group] == keys)
        ]
        followed.sort(key=lambda each: (each.signal.column, each.signal.group))
        notes = table.notes()
        if not (followed or table.layout.measurements):
            notes.append(NO_SIGNALS)
        if self._dropped:
            notes.append(f"{self._dropped:,} earlier signals were denoised too, and are not listed")
        changed = {each.signal.name for each in followed}
        return Outcome(
            task,
            description=f"{table.layout.description}, live",
            signals=[self._treated(each) for each in followed],
            left_alone=[pair for pair in table.left_alone() if pair[0] not in changed],
            notes=notes,
        )

    def _release(self, *, has_ended: bool) -> Iterator[bytes]:
        while hops := self._next_hops(has_ended):
            history = self._schedule.history
            signals = [self._table.signals(hop.due, hop.horizon, history) for hop in hops]
            moments = [list(map(self._recent, each)) for each in signals]
            results = denoise_live(moments, self._request.settings, self._schedule)
            news = [
                _new_values(*pair)
                for found, finished in zip(signals, results, strict=True)
                for pair in zip(found, finished, strict=True)
            ]
            output = self._table.write(range(self._written, hops[-1].due.stop), news)
            self._written = hops[-1].due.stop
            yield output

    def _next_hops(self, has_ended: bool) -> list[_Hop]:
        """Those that are due, as far as one layout serves them all."""
        table, schedule = self._table, self._schedule
        hops: list[_Hop] = []
        while len(hops) < HOPS_AT_ONCE:
            start = hops[-1].due.stop if hops else self._written
            horizon = schedule.horizon(self._scheduled)
            is_last = horizon > table.arrived
            if is_last and (not has_ended or start == table.arrived):
                break
            if is_last or horizon >= table.next_reading:
                if hops:
                    break
                table.read_again(min(horizon, table.arrived), self._written)
                self._let_go(before=horizon - HISTORIES * schedule.history)
            self._scheduled += schedule.hop
            if is_last:
                return [_Hop(range(start, table.arrived), table.arrived)]
            hops.append(_Hop(range(start, self._without_header(start, self._scheduled)), horizon))
        return hops

    def _let_go(self, before: int) -> None:
        """Free the room that is taken by signals with no sample since the line `before`."""
        silent = [key for key, each in self._followed.items() if each.last_line < before]
        for key in silent:
            self._followed[key].live.past = None
        for key in silent[:-MOST_SILENT]:
            del self._followed[key]
            self._dropped += 1

    def _without_header(self, start: int, stop: int) -> int:
        """The `stop` of some lines that are due, less any that may yet have to be renamed."""
        if self._table.layout or not self._reshapes:
            return stop
        first = max(stop - LONGEST_HEADER, start)
        return first if all(map(may_be_header, self._table.lines(first, stop))) else stop

    def _recent(self, found: RecentSignal) -> Recent:
        signal, rate = found.signal, found.rate or self._request.rate
        key = signal.column, signal.group
        followed = self._followed.setdefault(key, _Followed(signal, rate))
        followed.signal, followed.rate = signal, rate
        followed.last_line = int(found.lines[found.due[-1]])
        followed.notes.update(dict.fromkeys(signal.notes[: MOST_NOTES - len(followed.notes)]))
        channel = channel_of(
            signal,
            rate=rate,
            uncertainties_are_exact=self._request.reading.uncertainty is not None,
            known_noise=self._request.noise.noise_of(signal, rate),
        )
        numbers = self._table.row_numbers(found.lines[found.due])
        return Recent(followed.live, channel, found.due, numbers)

    def _treated(self, followed: _Followed) -> Treated:
        signal, account = followed.signal, followed.live.account
        found = account.diagnostics(self._request.settings)
        label = axis_label(signal, followed.rate)
        if signal.group and label.name == "sample":
            label = label._replace(name="row")
        has_positions = found.spikes and len(account.spike_positions) == len(found.spikes.indices)
        return Treated(
            name=signal.name,
            column=signal.column,
            unit=signal.unit,
            diagnostics=replace(found, warnings=(*followed.notes, *found.warnings), spectrum=None),
            group=signal.group,
            axis=label,
            spike_positions=account.spike_positions if has_positions else None,
            verbose=self._request.verbose,
        )


def _new_values(found: RecentSignal, finished: Finished) -> NewValues:
    return NewValues(
        place=found.signal.column - 1,
        lines=found.lines[found.due],
        values=finished.values,
        resolution=SHARE_OF_ERROR * finished.error,
    )
