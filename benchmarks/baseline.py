"""The script that blockshrink replaces: python baseline.py IN OUT

Each branch imports only what it needs, as a script written for that one job would.
"""

import sys
from pathlib import Path


def wavelet_denoised(values):
    from skimage.restoration import denoise_wavelet

    return denoise_wavelet(values, wavelet="sym8")


def table(source, target):
    import pandas

    frame = pandas.read_csv(source, index_col=0)
    frame.apply(lambda column: wavelet_denoised(column.to_numpy(copy=True))).to_csv(target)


def array(source, target):
    import numpy

    numpy.save(target, wavelet_denoised(numpy.load(source)))


def sound(source, target):
    import noisereduce
    import soundfile

    samples, rate = soundfile.read(source)
    soundfile.write(target, noisereduce.reduce_noise(y=samples.T, sr=rate).T, rate)


if __name__ == "__main__":
    {".csv": table, ".npy": array, ".wav": sound}[Path(sys.argv[1]).suffix](*sys.argv[1:])
