"""How time and memory depend on the input and the options: python scale.py [TABLE ...]

growth     inputs that grow tenfold
methods    each named rule, and the default under each kind of noise
features   each option, and each kind of sampling, against the plain run
short      many short signals against one long one
long       the error of a long signal, which drops candidates, over that of its parts
"""

import shlex
import shutil
import sys
import tempfile
from functools import partial
from itertools import product
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
from workloads import (
    COMMAND,
    SHAPES,
    measure,
    noisy,
    seconds_of,
    use_two_cores,
    write_array,
    write_folder,
    write_stereo,
    write_table,
)

from blockshrink import denoise
from blockshrink.blending.methods import RULES
from blockshrink.study.signals import LOOKALIKES, NOISES, add_noise, clean_signal

SIZES = (5000, 10**6)
RATE = 1000
PRIMES = {1: 1_000_003, 10: 10_000_019}


def with_gaps(path, size):
    values = noisy("drift", size * 10**6)
    values[np.random.default_rng(0).random(len(values)) < 0.05] = np.nan
    values[np.arange(len(values)) % 1000 < 100] = np.nan
    return write_array(path, values)


def wide(path, size):
    return write_table(path, *(noisy("peaks", 1000, seed) for seed in range(200 * size)))


WORK = {
    "WAV, 6 and 60 minutes of stereo": (".wav", lambda path, size: write_stereo(path, 6 * size)),
    "CSV, 1 and 10 million rows": (
        ".csv",
        lambda path, size: write_table(path, noisy("drift", size * 10**6)),
    ),
    "CSV, 200 and 2,000 columns": (".csv", wide),
    "NPY, primes near 1 and 10 million": (
        ".npy",
        lambda path, size: write_array(path, noisy("doppler", PRIMES[size])),
    ),
    "NPY, 1 and 10 million, 15% gaps": (".npy", with_gaps),
    "1,000 and 10,000 files of 200 rows": (
        "",
        lambda path, size: write_folder(path, 1000 * size, 200),
    ),
}


def cost(source, piped):
    target = source.with_stem("out")
    if piped:
        command = f"cat $0 | {shlex.join(COMMAND)} denoise | cat > $1"
        return measure("sh", "-c", command, source, target)
    return measure(*COMMAND, "denoise", source, "--out-dir" if source.is_dir() else "-o", target)


def growth(folder):
    print("| Work | Small | Large | Time ratio |\n|---|---|---|---|")
    for work, (suffix, make) in WORK.items():
        costs = []
        for size in (1, 10):
            folder.mkdir()
            costs.append(cost(make(folder / f"in{suffix}", size), piped=suffix == ".wav"))
            shutil.rmtree(folder)
        cells = " | ".join(f"{each.seconds:.1f} s, {each.mebibytes:.0f} MiB" for each in costs)
        print(f"| {work} | {cells} | {costs[1].seconds / costs[0].seconds:.1f} |", flush=True)


def repeats(samples):
    """How many runs to take the fastest of. A long run varies little."""
    return 3 if samples < 10**6 else 1


def in_python(values, **options):
    return min(seconds_of(partial(denoise, values, **options)) for _ in range(repeats(values.size)))


def methods(_folder):
    print("| In Python | 5,000 samples | 1 million |\n|---|---|---|")
    choices = [("white", {"basis": "sym8", "rule": rule}) for rule in RULES]
    choices += [("white", {"basis": basis}) for basis in ("fourier", "cosine", "stft")]
    choices += [(noise, {}) for noise in NOISES if noise != "none"]
    for noise, options in choices:
        times = (in_python(noisy("peaks", n, 0, noise), **options) for n in SIZES)
        cells = " | ".join(f"{1000 * seconds:.0f} ms" for seconds in times)
        print(f"| {', '.join(options.values()) or f'default, {noise} noise'} | {cells} |")


class Case(NamedTuple):
    """Signals of shape (n, signals) at `times`, and the options for the command and for Python."""

    times: np.ndarray
    signals: np.ndarray
    arguments: tuple = ()
    options: dict | None = None
    uncertainties: np.ndarray | None = None


def feature_cases(n, folder):
    """Each feature on an input that has a use for it. `n` counts the samples of all signals."""
    rng = np.random.default_rng(0)
    times, beats = np.arange(n) / RATE, noisy("heartbeat", n)[:, None]
    plain, size = Case(times, beats), beats.std()
    hum = size * np.sin(2 * np.pi * 50.03 * times)[:, None]
    spikes = 10 * size * rng.choice((-1, 0, 1), (n, 1), p=(0.001, 0.998, 0.001))
    truth = clean_signal("heartbeat", n, rng)
    noise = truth.std() / 3 * rng.normal(size=n)
    leads = Case(
        times[: n // 4], truth[: n // 4, None] * (1, 0.8, -0.6, 0.4) + noise.reshape(-1, 4)
    )
    kept = np.cumsum(rng.integers(1, 8, n))
    uneven = (kept + rng.uniform(0, 0.9, n)) / 4
    at_uneven_times = np.interp(uneven, np.linspace(0, uneven[-1], n), truth) + noise
    spread = rng.uniform(0.4, 1.6, n)
    return {
        "plain": plain,
        "--remove hum": Case(times, beats + hum, ("--remove", "hum"), {"remove": "hum"}),
        "--remove spikes": Case(
            times, beats + spikes, ("--remove", "spikes"), {"remove": "spikes"}
        ),
        "--errors": Case(times, beats, ("--errors", folder / "errors.csv")),
        "--derivative 1": Case(times, beats, ("--derivative", 1), {"derivative": 1}),
        "--resolution": Case(times, beats, ("--resolution", 10 / RATE), {"resolution": 10 / RATE}),
        "uneven times": Case(uneven / RATE, at_uneven_times[:, None]),
        "uncertainties": Case(
            times,
            (truth + spread * noise)[:, None],
            ("--uncertainty", "ch1"),
            uncertainties=spread * truth.std() / 3,
        ),
        "4 signals, apart": leads,
        "4 signals, --joint": leads._replace(arguments=("--joint",), options={"joint": True}),
    }


def feature_seconds(case, folder):
    """The time through the command, which reads and writes a CSV file, and in Python."""
    stated = [] if case.uncertainties is None else [case.uncertainties]
    source = write_table(folder / "in.csv", *case.signals.T, *stated, times=case.times)
    command = (*COMMAND, "denoise", source, "-o", folder / "out.csv", "--force", *case.arguments)
    options = {"axis": 0, "times": case.times, "sigma": case.uncertainties, **(case.options or {})}
    if case.options and case.options.get("remove") == "hum":
        options["rate"] = RATE
    return (
        min(measure(*command).seconds for _ in range(repeats(case.signals.size))),
        in_python(case.signals, **options),
    )


def features(folder):
    """In Python the errors are always computed, so there that row is the plain run again."""
    folder.mkdir()
    seconds = {}
    for n in SIZES:
        for name, case in feature_cases(n, folder).items():
            seconds.setdefault(name, []).extend(feature_seconds(case, folder))
    heads = [f"{n:,} samples, {way}" for n in SIZES for way in ("command", "Python")]
    print(f"| Feature (times the plain run) | {' | '.join(heads)} |\n|---|---|---|---|---|")
    for name, times in seconds.items():
        pairs = zip(times, seconds["plain"], strict=True)
        cells = " | ".join(f"{1000 * own:,.0f} ms ({own / plain:.1f})" for own, plain in pairs)
        print(f"| {name} | {cells} |")


def short(folder):
    """The time for many short signals, over that for one signal of as many samples."""
    folder.mkdir()
    print("| Over one signal of 200,000 samples | Command | Python |\n|---|---|---|")

    def seconds(signals):
        source = write_array(folder / "in.npy", signals)
        command = (*COMMAND, "denoise", source, "-o", folder / "out.npy", "--force", "--axis", -1)
        by_command = min(measure(*command).seconds for _ in range(3))
        return np.array((by_command, in_python(signals, axis=-1)))

    one = seconds(np.concatenate([noisy(name, 200_000 // len(SHAPES)) for name in SHAPES]))
    for count, n in ((1000, 200), (200, 1000)):
        many = seconds(np.array([noisy(SHAPES[k % len(SHAPES)], n, k) for k in range(count)]))
        cells = " | ".join(f"{a:.2f} s ({a / b:.1f})" for a, b in zip(many, one, strict=True))
        print(f"| {count:,} signals of {n:,} | {cells} |")


def long(_folder):
    """A part fits in one window, so it gets every candidate."""
    ratios = {}
    for name, snr in product(LOOKALIKES, (3, 10)):
        rng = np.random.default_rng([snr, *name.encode()])
        truth, values = add_noise(clean_signal(name, SIZES[-1], rng), snr, "white", rng)
        parts = np.concatenate([denoise(part).signal for part in np.array_split(values, 16)])
        whole, apart = (np.mean((each - truth) ** 2) for each in (denoise(values).signal, parts))
        ratios[f"{name} at {snr}"] = whole / apart
    print(", ".join(f"{case} {ratios[case]:.2f}" for case in sorted(ratios, key=ratios.get)))
    print(f"Geometric mean: {geometric_mean(ratios.values()):.2f}")


TABLES = {table.__name__: table for table in (growth, methods, features, short, long)}

if __name__ == "__main__":
    if not TABLES.keys() >= set(sys.argv[1:]):
        sys.exit(__doc__)
    use_two_cores()
    for name in sys.argv[1:] or TABLES:
        with tempfile.TemporaryDirectory() as scratch:
            TABLES[name](Path(scratch, "work"))
        print(flush=True)
