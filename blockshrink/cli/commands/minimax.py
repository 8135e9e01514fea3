"""`blockshrink minimax`."""

from typing import Annotated

from blockshrink.cli.commands import options
from blockshrink.cli.commands.options import option
from blockshrink.cli.display.progress import progress_bar
from blockshrink.cli.running.files import STDOUT, descriptor_of
from blockshrink.cli.running.guards import refuse_unless_report
from blockshrink.cli.running.report import reporting
from blockshrink.errors import SettingsError

SIZES = (10**4, 10**6, 10**9, 10**12, 10**15)
EXPLANATION = (
    "The estimator's risk at the least favourable signal, over the linear minimax risk. Each "
    "theorem bounds this ratio by its limit as n grows; Theorem 3 says only that there is one. "
    "No estimator beats the linear minimax risk by more than a factor of 1.25 on these classes."
)


def minimax(
    family: Annotated[
        list[str] | None,
        option(None, "sobolev, besov, analytic, quartic or euclidean.", "--class", metavar="NAMES"),
    ] = None,
    size: Annotated[
        list[str] | None,
        option(None, "Default: 1e4 to 1e15.", "-n", "--size", "--sizes", metavar="N,N"),
    ] = None,
    alpha: Annotated[float, option(None, "Smoothness.", metavar="A", min=0.3, max=10)] = 1,
    bound: Annotated[
        float, option(None, "The class's B; c^2 for the ball.", metavar="B", min=1e-3, max=1e6)
    ] = 1,
    base: Annotated[float, option(None, "The constant base.", metavar="B", min=1.05, max=8)] = 2,
    q: Annotated[float, option(None, "Of the Besov ball.", "--q", metavar="Q", min=2, max=8)] = 2,
    report: options.Report = None,
) -> None:
    """Put the paper's theorems in numbers: risk over minimax risk, as n grows.

    \b
    blockshrink minimax
    blockshrink minimax --class sobolev --alpha 2 -n 1e3,1e6,1e9
    """
    from blockshrink.cli.display.terminal import console, table, text
    from blockshrink.study.minimax import Parameters, theorems

    sizes = options.sizes(size, least=1000, most=10**15) or SIZES
    every = theorems(Parameters(alpha=alpha, bound=bound, base=base, q=q))
    known = list(dict.fromkeys(theorem.family for theorem in every))
    wanted = options.listed(family) or known
    if unknown := set(wanted) - set(known):
        raise SettingsError(f"there is no class {unknown.pop()!r}. Use {', '.join(known)}")
    chosen = [theorem for theorem in every if theorem.family in wanted]
    refuse_unless_report(report)

    rows = []
    with reporting(report) as lines, progress_bar("Integrating") as progress:
        for theorem in chosen:
            about = {
                "class": theorem.family,
                "theorem": theorem.source,
                "blocks": theorem.estimator,
            }
            ratios = []
            for n in sizes:
                risk, best = theorem.risks(n)
                figures = {"n": n, "risk": risk, "minimax": best, "ratio": risk / best}
                lines.append(about | figures | {"limit": theorem.limit})
                ratios.append(f"{risk / best:.2f}")
                progress(1 / (len(chosen) * len(sizes)))
            limit = f"{theorem.limit:.2f}" if theorem.limit else "?"
            rows.append([*about.values(), *ratios, limit])

    out = console(stderr=descriptor_of(report) == STDOUT)
    headings = [f"{n:.3g}".replace("+0", "").replace("+", "") for n in sizes]  # such as 1e6
    out.print(table(["Class", "Source", "Blocks", *headings, "Limit"], rows, words=3))
    out.print("", text(EXPLANATION), sep="\n")
