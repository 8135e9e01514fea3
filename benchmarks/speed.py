"""Time the default beside baseline.py, in turns and as whole processes: python speed.py [RUNS]"""

import sys
import tempfile
from pathlib import Path
from statistics import median

from skimage.restoration import denoise_wavelet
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

import blockshrink

BASELINE = [sys.executable, Path(__file__).with_name("baseline.py")]
FILES = 500


def row(work, pairs, calls=1):
    """`pairs` are the costs of the baseline, which the work needs `calls` of, and ours."""
    theirs, ours = zip(*pairs, strict=True)
    print(
        f"| {work} | {calls * median(cost.seconds for cost in theirs):.2f} s, "
        f"{max(cost.mebibytes for cost in theirs):.0f} MiB "
        f"| {median(cost.seconds for cost in ours):.2f} s, "
        f"{max(cost.mebibytes for cost in ours):.0f} MiB "
        f"| {median(calls * a.seconds / b.seconds for a, b in pairs):.1f}x "
        f"| {median(cost.cpu_seconds / cost.seconds for cost in ours):.1f} |",
        flush=True,
    )


def in_turns(runs, source, *arguments):
    target = source.with_stem("out")
    ours = [*COMMAND, "denoise", *(arguments or (source, "-o", target))]
    return [(measure(*BASELINE, source, target), measure(*ours)) for _ in range(runs)]


def main(folder, runs):
    print("| Work | Baseline | blockshrink | Faster | Cores busy |\n|---|---|---|---|---|")
    million = noisy("heartbeat", 10**6)
    single_files = {
        "CSV, 5,000 rows": write_table(folder / "small.csv", noisy("heartbeat", 5000)),
        "CSV, 1 million rows, 2 columns": write_table(folder / "large.csv", million),
        "NPY, 1 million samples (heartbeat)": write_array(folder / "beats.npy", million),
        "NPY, 1 million samples (doppler)": write_array(folder / "d.npy", noisy("doppler", 10**6)),
        "WAV, 60 s, stereo, 44.1 kHz": write_stereo(folder / "minute.wav", 1),
    }
    for work, source in single_files.items():
        row(work, in_turns(runs, source))
    batch = write_folder(folder / "batch", FILES, 5000)
    arguments = (batch, "--out-dir", folder / "clean", "--force")
    pairs = in_turns(min(runs, 3), folder / "small.csv", *arguments)
    row(f"{FILES} CSV files of 5,000 rows", pairs, FILES)

    signal = noisy("doppler", 2**20)
    calls = (
        lambda: denoise_wavelet(signal, wavelet="sym8"),
        lambda: blockshrink.denoise(signal, basis="sym8", rule="geometric"),
    )
    pairs = [[seconds_of(call) for call in calls] for _ in range(5 * runs)]
    theirs, ours = (1000 * median(times) for times in zip(*pairs, strict=True))
    print(
        f"| sym8, geometric, 2^20 samples in Python | {theirs:.0f} ms | {ours:.0f} ms "
        f"| {median(a / b for a, b in pairs):.1f}x | |"
    )


if __name__ == "__main__":
    use_two_cores()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 7)
