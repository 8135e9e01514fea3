"""`blockshrink generate`."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from blockshrink.cli import options
from blockshrink.cli.delivery import delivered, refuse_binary_on_terminal
from blockshrink.cli.files import STREAM
from blockshrink.cli.options import noise_kinds, one_of, option, signal_names
from blockshrink.cli.plan import Output, refuse_clashes
from blockshrink.errors import SettingsError
from blockshrink.formats import EXTENSIONS, FORMATS, SOUND, is_gzip_name
from blockshrink.signals import Signal

DECIMALS = 6
"""Of the numbers in a table."""
SOUND_RATE = 16_000
PEAK = 0.8
"""Sound is scaled so that its largest sample is this share of full scale."""


def generate(
    name: Annotated[
        str,
        typer.Argument(
            help="doppler, bumps, blocks, heavisine, heartbeat... A wrong one lists all.",
            autocompletion=signal_names,
        ),
    ],
    n: Annotated[
        int, option(None, "Samples.", "-n", "--length", metavar="N", min=16, max=2**27)
    ] = 2048,
    snr: Annotated[
        float, option(None, "The signal's deviation over the noise's.", metavar="R")
    ] = 3,
    noise: Annotated[
        str,
        option(
            None,
            "white, colored, pink, varying, counts, quantized or none.",
            metavar="KIND",
            complete=noise_kinds,
        ),
    ] = "white",
    seed: options.Seed = 0,
    output: Annotated[
        Path, option("Output", "Its extension sets the format.", "--output", "-o", metavar="FILE")
    ] = STREAM,
    truth: Annotated[Path | None, option("Output", "Also write it clean.", metavar="FILE")] = None,
    kind: Annotated[
        str | None,
        option(
            "Output",
            "csv, npy, wav, aiff or flac.",
            "--format",
            metavar="NAME",
            complete=one_of(FORMATS),
        ),
    ] = None,
    rate: Annotated[
        int | None,
        option(
            "Output", f"Default: {SOUND_RATE} for sound, else N.", metavar="HZ", min=1, max=2**30
        ),
    ] = None,
) -> None:
    """Write a test signal with noise on it.

    \b
    blockshrink generate doppler -n 2048 --snr 3 | blockshrink denoise
    blockshrink generate melody -n 80000 --noise pink -o in.wav --truth true.wav
    """
    from blockshrink.formats.export import export
    from blockshrink.study.signals import add_noise, clean_signal

    formats = {output: options.format_name(kind) or EXTENSIONS.get(output.suffix.lower(), "csv")}
    if truth:
        formats[truth] = EXTENSIONS.get(truth.suffix.lower(), formats[output])
    if any(map(is_gzip_name, formats)):
        raise SettingsError("generate writes no .gz. Pipe its output through gzip")
    refuse_clashes([], [Output(path) for path in (output, truth) if path])
    for path, form in formats.items():
        refuse_binary_on_terminal(path, form)

    rng = np.random.default_rng(seed)
    clean, noisy = add_noise(clean_signal(name.lower(), n, rng), snr, noise.lower(), rng)
    if any(form in SOUND for form in formats.values()):
        factor = PEAK / max(np.abs(clean).max(), np.abs(noisy).max())
        clean, noisy, rate = clean * factor, noisy * factor, rate or SOUND_RATE
    for (path, form), values in zip(formats.items(), (noisy, clean), strict=False):
        column = Signal(name.lower(), 1, values.round(DECIMALS) if form == "csv" else values)
        with delivered(path) as draft:
            export(draft, form, [column], rate=rate or n, encoding="PCM_16")
