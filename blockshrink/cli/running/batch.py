"""Run the tasks of `denoise`, and give the account of them."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from blockshrink.cli.display.progress import progress_bar
from blockshrink.cli.messages import complain
from blockshrink.cli.running.delivery import deliver, remove_leftovers
from blockshrink.cli.running.files import shown
from blockshrink.cli.running.job import draft_plot, run_task
from blockshrink.cli.running.journal import Journal, run_report
from blockshrink.cli.running.outcome import PLOTTED, Outcome, Progress, Request
from blockshrink.cli.running.plan import Destinations, Plan, Task
from blockshrink.cli.running.privacy import audience_of
from blockshrink.cli.running.report import Line
from blockshrink.cli.running.resume import differences
from blockshrink.cli.running.workers import process_map
from blockshrink.threads import cores


class Work(NamedTuple):
    """All that a process needs to run a task. `jobs` is its share of the cores."""

    task: Task
    request: Request
    jobs: int
    journal: Journal | None

    def run(
        self,
        progress: Progress | None = None,
        *,
        may_hint: bool = False,
        when_drafted: Callable[[Outcome], None] = lambda outcome: None,
    ) -> Outcome:
        return run_task(
            self.task,
            self.request,
            self.jobs,
            progress,
            record=self.journal.append if self.journal else lambda outcome: None,
            may_hint=may_hint,
            when_drafted=when_drafted,
        )


def run_tasks(
    plan: Plan, request: Request, where: Destinations, options: Line, jobs: int | None, quiet: bool
) -> bool:
    """Whether every task succeeded. `options` are those that the report records."""
    jobs = jobs or cores()
    workers = max(min(jobs, len(plan.tasks)), 1)
    pictured = replace(request, plotted=True) if where.overview else request
    replaces_its_input = not where.out_dir and any(task.is_in_place for task in plan.tasks)
    outcomes = []
    with run_report(plan, where, options) as report:
        for warning in differences(plan.done_before, report.lines if report else None, options):
            complain(warning)
        journal = report.journal if report else None
        work = [
            Work(task, pictured if number < PLOTTED else request, jobs // workers, journal)
            for number, task in enumerate(plan.tasks)
        ]

        def write_the_rest(outcome: Outcome) -> None:
            """The run's own outputs can fail too, and an input is replaced only after them."""
            if replaces_its_input:
                _plot_overview(where.overview, [outcome])
            if replaces_its_input and report:
                report.add(outcome)
                report.finish()

        with _running(work, workers, quiet, write_the_rest) as results:
            for outcome in results:
                outcomes.append(outcome)
                if report:
                    report.add(outcome)

    if not quiet:
        from blockshrink.cli.display import summary

        summary.show(outcomes, plan, where.out_dir)
    failures = [outcome for outcome in outcomes if outcome.error]
    for outcome in failures:
        complain(f"{shown(outcome.task.source)}: {outcome.error}")
    if not replaces_its_input:
        _plot_overview(where.overview, outcomes)
    return not failures


@contextmanager
def _running(
    work: list[Work], workers: int, quiet: bool, when_drafted: Callable[[Outcome], None]
) -> Iterator[Iterator[Outcome]]:
    """The outcomes in order, under a progress bar that follows the files, or one file's samples."""

    def counted(outcomes: Iterator[Outcome]) -> Iterator[Outcome]:
        for outcome in outcomes:
            yield outcome
            progress(1 / len(work))

    def sweep() -> None:
        remove_leftovers(path for each in work for path in each.task.outputs)

    with progress_bar("Denoising", quiet) as progress:
        if len(work) == 1:
            yield iter([work[0].run(progress, may_hint=not quiet, when_drafted=when_drafted)])
        else:
            with process_map(Work.run, work, workers, sweep) as outcomes:
                yield counted(outcomes)


def _plot_overview(target: Path | None, outcomes: list[Outcome]) -> None:
    if not (target and any(outcome.signals for outcome in outcomes)):
        return
    audience = audience_of(outcome.task.source for outcome in outcomes)
    with ExitStack() as stack:
        deliver(draft_plot(target, outcomes, audience, stack))
