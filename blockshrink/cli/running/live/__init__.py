"""`--live`: bytes come from the `inlet`, pass through a `session`, and leave by the `outlet`."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress

from blockshrink.cli.messages import complain, explain
from blockshrink.cli.running.delivery import CLOSED_PIPE
from blockshrink.cli.running.files import shown
from blockshrink.cli.running.interruption import asking_to_stop
from blockshrink.cli.running.journal import run_report
from blockshrink.cli.running.live.inlet import arriving
from blockshrink.cli.running.live.outlet import Outlet
from blockshrink.cli.running.live.session import LiveSession
from blockshrink.cli.running.open_pipe import is_text
from blockshrink.cli.running.outcome import Outcome, Request
from blockshrink.cli.running.plan import Destinations, Plan
from blockshrink.cli.running.privacy import audience_of
from blockshrink.cli.running.report import Line
from blockshrink.errors import DataError, SettingsError
from blockshrink.formats import MAGIC_BYTES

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
        outcome = None
        try:
            parts = _only_text(arriving(task.source, lambda: bool(signals)), request)
            for output in _denoised(parts, session, signals):
                outlet.write(output)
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
    if outcome.error:
        complain(f"{shown(task.source)}: {outcome.error}")
        return status or FAILED
    if not quiet:
        from blockshrink.cli.display import summary

        summary.show([outcome], plan, out_dir=None)
    return status


def _denoised(parts: Iterable[bytes], session: LiveSession, signals: list[int]) -> Iterator[bytes]:
    for part in parts:
        yield from session.feed(part)
    yield from session.finish(was_cut_off=bool(signals))


def _only_text(parts: Iterable[bytes], request: Request) -> Iterator[bytes]:
    """The same parts, unless their first bytes show another format than a table's."""
    start = b""
    for part in parts:
        if len(start) < MAGIC_BYTES:
            start = (start + part)[:MAGIC_BYTES]
            if not (request.reading.format or is_text(start)):
                raise SettingsError("--live reads text tables, not sound or arrays. Drop it")
        yield part
