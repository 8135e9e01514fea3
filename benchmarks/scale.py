"""Time and memory as inputs grow tenfold, and the time of each method: python scale.py"""

import shlex
import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from workloads import (
    COMMAND,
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
from blockshrink.blending.choice import RULES
from blockshrink.study.signals import NOISES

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


def methods():
    print("\n| In Python | 5,000 samples | 1 million |\n|---|---|---|")
    choices = [("white", {"basis": "sym8", "rule": rule}) for rule in RULES]
    choices += [("white", {"basis": basis}) for basis in ("fourier", "cosine", "stft")]
    choices += [(noise, {}) for noise in NOISES if noise != "none"]
    for noise, options in choices:
        calls = (partial(denoise, noisy("peaks", n, 0, noise), **options) for n in (5000, 10**6))
        cells = " | ".join(f"{1000 * min(map(seconds_of, [call] * 3)):.0f} ms" for call in calls)
        print(f"| {', '.join(options.values()) or f'default, {noise} noise'} | {cells} |")


if __name__ == "__main__":
    use_two_cores()
    with tempfile.TemporaryDirectory() as scratch:
        growth(Path(scratch, "work"))
    methods()
