"""Run the tasks of `denoise`, and give the account of them."""

from dataclasses import replace

from blockshrink.cli.display.progress import progress_bar
from blockshrink.cli.messages import complain
from blockshrink.cli.running.files import shown
from blockshrink.cli.running.job import run_task
from blockshrink.cli.running.outcome import PLOTTED, Outcome, Request
from blockshrink.cli.running.plan import Destinations, Plan, Task
from blockshrink.cli.running.report import earlier_lines, outcome_lines, reporting
from blockshrink.cli.running.workers import process_map
from blockshrink.threads import cores


def run_tasks(
    plan: Plan, request: Request, where: Destinations, jobs: int | None, quiet: bool
) -> bool:
    """Whether every task succeeded."""
    jobs, tasks = jobs or cores(), plan.tasks
    pictured = replace(request, plotted=True) if where.overview else request
    outcomes: list[Outcome] = []
    kept = earlier_lines(where.report, plan.done_before) if where.report else []
    with reporting(where.report) as lines, progress_bar("Denoising", quiet) as progress:
        lines += kept
        workers = max(min(jobs, len(tasks)), 1)
        work = [
            (task, pictured if number < PLOTTED else request, jobs // workers)
            for number, task in enumerate(tasks)
        ]
        with process_map(_run, work, workers) as results:
            if len(tasks) == 1:  # then the bar can follow the samples
                results = iter([run_task(*work[0], progress)])
            for outcome in results:
                outcomes.append(outcome)
                lines += outcome_lines(outcome)
                progress(0 if len(tasks) == 1 else 1 / len(tasks))

    if not quiet:
        from blockshrink.cli.display import summary

        summary.show(outcomes, plan, where.out_dir)
    for outcome in outcomes:
        if outcome.error:
            complain(f"{shown(outcome.task.source)}: {outcome.error}")
    if where.overview and any(outcome.signals for outcome in outcomes):
        from blockshrink.cli.display.plot import plot_signals

        plot_signals(where.overview, outcomes)
    return not any(outcome.error for outcome in outcomes)


def _run(work: tuple[Task, Request, int]) -> Outcome:
    return run_task(*work)
