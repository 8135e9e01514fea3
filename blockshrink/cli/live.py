"""`--live`: read a table as its bytes come, and write each line within a delay."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from queue import Empty, Queue
from typing import BinaryIO, NamedTuple

from blockshrink.cli import files
from blockshrink.cli.delivery import (
    CLOSED_PIPE,
    Audience,
    audience_of,
    deliver,
    drafted,
    pouring_into,
)
from blockshrink.cli.files import STDIN, STREAM, is_text, shown
from blockshrink.cli.interruption import asking_to_stop
from blockshrink.cli.outcome import Outcome, Request, Treated
from blockshrink.cli.plan import Destinations, Plan, Task
from blockshrink.cli.plot_data import axis_label
from blockshrink.cli.report import Line, run_report
from blockshrink.cli.running import NO_SIGNALS
from blockshrink.cli.serial import is_port, open_device, raw_mode
from blockshrink.cli.terminal import complain, explain
from blockshrink.errors import DataError, SettingsError
from blockshrink.estimator.live import Finished, LiveChannel, Recent, denoise_live, schedule_for
from blockshrink.formats import MAGIC_BYTES
from blockshrink.formats.document import Writing
from blockshrink.formats.table.live import LiveTable, NewValues, RecentSignal
from blockshrink.formats.table.live_rows import LineCutter, may_be_header
from blockshrink.signals import Signal, channel_of

FAILED = 1


def run_live(
    plan: Plan, request: Request, where: Destinations, options: Line, *, delay: int, quiet: bool
) -> int:
    """Denoise the plan's one input until it ends or a signal comes, and return the exit status."""
    (task,) = plan.tasks
    session, status = LiveSession(request, delay), 0
    with run_report(plan, where, options) as report, ExitStack() as stack:
        outlet = Outlet(task.target, audience_of([task.source]), stack)
        signals = stack.enter_context(asking_to_stop())
        outcome, inlet = None, Inlet(task.source, should_stop=lambda: bool(signals))
        try:
            parts = inlet.parts(stack)
            for part in parts if inlet.is_port else _only_text(parts, request):
                outlet.write_all(session.feed(part))
            outlet.write_all(session.finish(was_cut_off=bool(signals or inlet.fault)))
        except (DataError, OSError) as error:
            with suppress(OSError):  # which may be the very error
                outlet.write(session.unwritten())
            outcome = Outcome(task, error=explain(error, str(task.source)))
        except SystemExit:  # nobody reads the output any more
            status = CLOSED_PIPE
        outcome = outcome or session.outcome(task)
        if report:
            report.add(outcome)

    if signals:
        status = 128 + signals[0]
    if status == CLOSED_PIPE:
        return status
    if not (quiet or outcome.error):
        from blockshrink.cli import summary

        summary.show([outcome], plan, out_dir=None)
    if fault := inlet.fault or outcome.error:
        complain(f"{shown(task.source)}: {fault}")
        return status or FAILED
    return status


def _only_text(parts: Iterable[bytes], request: Request) -> Iterator[bytes]:
    """The same parts, unless their first bytes show another format than a table's."""
    start = b""
    for part in parts:
        if len(start) < MAGIC_BYTES:
            start = (start + part)[:MAGIC_BYTES]
            if not (request.reading.format or is_text(start)):
                raise SettingsError("--live reads text tables, not sound, arrays or gzip. Drop it")
        yield part


# --------------------------------------------------------------------------------------------------
# From the bytes of a live table to the bytes that go out, whatever carries them.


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


# --------------------------------------------------------------------------------------------------
# Read a pipe as its bytes come, and stop waiting when a signal asks for that.
#
# Windows cannot wait on a pipe with a time limit. So a thread does the waiting, and hands over what
# it reads through a queue.


PART = 2**16
PARTS_AHEAD = 2
"""At most this many parts of `PART` bytes are read ahead. Then the writer has to wait."""
GLANCE = 0.1
"""Seconds between two looks at whether to stop."""
GRACE = 0.3
"""After a signal, input is still taken for this many seconds: it may have been on its way."""
DISCONNECTED = "the port was disconnected. The rows until then were written. Check the cable"


class Inlet:
    """A file, a pipe or a port, which is read until it ends or `should_stop` says so.

    Attributes
    ----------
    is_port
        Whether it is a serial port, which has no end of its own and may begin with garbage.
    fault
        Why the input ended before its time; empty if it did not.
    """

    def __init__(self, source: Path, should_stop: Callable[[], bool]) -> None:
        self._source, self._should_stop = source, should_stop
        self._queue: Queue[bytes | OSError] = Queue(PARTS_AHEAD)
        self._closing = threading.Event()
        self.is_port, self.fault = False, ""

    def parts(self, stack: ExitStack) -> Iterator[bytes]:
        """Each has all that arrived since the one before. A port is raw while `stack` lasts."""
        descriptor = STDIN if self._source == STREAM else open_device(self._source)
        if descriptor is not None and is_port(descriptor):
            self.is_port = True
            stack.enter_context(raw_mode(descriptor))
        threading.Thread(target=self._read, args=(descriptor,), daemon=True).start()
        return self._arriving()

    def _arriving(self) -> Iterator[bytes]:
        deadline, has_begun = None, False
        while True:
            if deadline is None and self._should_stop():
                deadline = time.monotonic() + GRACE
            if deadline is not None and time.monotonic() > deadline:
                self._closing.set()
            waiting: list[bytes | OSError] = []
            with suppress(Empty):
                waiting.append(self._queue.get(timeout=GLANCE))
                while len(waiting) < PARTS_AHEAD:
                    waiting.append(self._queue.get_nowait())
            if data := b"".join(part for part in waiting if isinstance(part, bytes)):
                has_begun = True
                yield data
            last = waiting[-1] if waiting else None
            if isinstance(last, OSError) and not (has_begun or self.is_port):
                raise last
            if self.is_port and deadline is None and (last == b"" or isinstance(last, OSError)):
                self.fault = DISCONNECTED
            elif isinstance(last, OSError):
                self.fault = explain(last)
            if self.fault or last == b"" or (deadline is not None and not waiting):
                return

    def _read(self, descriptor: int | None) -> None:
        """Queue each part, and then an empty one or the error that ended the input."""
        try:
            # A buffered file's lock would keep Python from ending while this thread still waits.
            if descriptor is None:  # opening a named pipe waits too
                descriptor = os.open(self._source, os.O_RDONLY | getattr(os, "O_BINARY", 0))
            while not self._closing.is_set() and (part := os.read(descriptor, PART)):
                self._queue.put(part)
            self._queue.put(b"")
        except OSError as error:
            self._queue.put(error)


# --------------------------------------------------------------------------------------------------
# Write the output as it comes, so that a reader of the file or the pipe sees it at once.


class Outlet:
    """Open for as long as `stack` is. An older file at `target` stays until there is output."""

    def __init__(self, target: Path, audience: Audience, stack: ExitStack) -> None:
        self._target, self._stack = target, stack
        self._file: BinaryIO | None = None
        # The draft is made now, so that a bad path fails before anything has been read.
        self._draft = None
        if not files.is_stream(target):
            self._draft = stack.enter_context(drafted(target, audience))

    def write_all(self, parts: Iterable[bytes]) -> None:
        for part in parts:
            self.write(part)

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        with pouring_into(self._target):
            while rest:
                self._file = self._file or self._open()
                rest = rest[self._file.write(rest) :]

    def _open(self) -> BinaryIO:
        if self._draft:
            deliver([self._draft])
        descriptor = files.descriptor_of(self._target)
        outlet = self._target if descriptor is None else descriptor
        return self._stack.enter_context(open(outlet, "wb", 0, closefd=descriptor is None))
