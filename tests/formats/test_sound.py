import io
import struct

import numpy as np
import pytest
import soundfile
from support import gaussian, left, run, treat

from blockshrink import denoise

TRUTH = 0.5 * np.sin(np.arange(4000) / 9)
NOISY = TRUTH + 0.05 * gaussian(4000)


def encoded(samples=NOISY, subtype="PCM_16", container="WAV", endian="FILE", rate=8000):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, rate, subtype, endian, container)
    return buffer.getvalue()


def decoded(content):
    return soundfile.read(io.BytesIO(content))[0]


def form(content):
    info = soundfile.info(io.BytesIO(content))
    return info.format, info.subtype, info.endian, info.samplerate, info.channels, info.frames


def chunk(name, body):
    return name + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)


@pytest.mark.parametrize(
    "how",
    [
        *((subtype,) for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")),
        *((subtype,) for subtype in ("ULAW", "ALAW", "IMA_ADPCM", "MS_ADPCM")),
        *((subtype, "WAV", "BIG") for subtype in ("PCM_24", "FLOAT")),
        *(("PCM_24", container) for container in ("RF64", "WAVEX", "AIFF", "FLAC")),
        *((subtype, "AIFF") for subtype in ("PCM_S8", "PCM_16", "FLOAT", "ULAW")),
        ("PCM_16", "AIFF", "LITTLE"),
        ("PCM_16", "FLAC"),
        ("PCM_16", "WAV", "FILE", 1000),
    ],
    ids=str,
)
def test_the_encoding_survives_and_a_silent_channel_stays_silent(how):
    content = encoded(np.column_stack((NOISY, 0 * NOISY)), *how)
    output = treat(content, ".bin")[1]
    assert form(output) == form(content)
    before, after = decoded(content)[:4000], decoded(output)[:4000]
    assert left(after[:, 0], TRUTH, before[:, 0]) < (0.2 if "ADPCM" in how[0] else 0.1)
    np.testing.assert_array_equal(after[:, 1], before[:, 1])


@pytest.mark.parametrize(("subtype", "bits"), [("PCM_U8", 8), ("PCM_16", 16), ("PCM_24", 24)])
def test_samples_are_rounded_to_the_nearest(subtype, bits):
    content = encoded(subtype=subtype)
    exact = denoise(decoded(content), rate=8000).signal
    assert np.abs(decoded(treat(content, ".wav")[1]) - exact).max() <= 0.5001 / 2 ** (bits - 1)


def test_every_chunk_survives():
    plain = encoded(NOISY[:3999], "PCM_24")
    before, after = chunk(b"bext", b"take 3" + bytes(601)), chunk(b"LIST", b"INFOINAM\2\0\0\0x\0")
    content = chunk(b"RIFF", b"WAVE" + before + plain[12:] + after + chunk(b"odd!", b"abc"))
    output, start = treat(content, ".wav")[1], content.index(b"data") + 8
    assert output != content and output[:start] == content[:start]
    assert output[start + 3 * 3999 :] == content[start + 3 * 3999 :]


def test_flac_keeps_its_tags():
    buffer = io.BytesIO()
    with soundfile.SoundFile(buffer, "w", 8000, 1, format="FLAC") as file:
        file.title = "dawn chorus"
        file.write(NOISY)
    with soundfile.SoundFile(io.BytesIO(treat(buffer.getvalue(), ".flac")[1])) as file:
        assert file.title == "dawn chorus"


def test_a_streamed_flac_is_read_whole():
    streamed = bytearray(whole := encoded(container="FLAC"))
    streamed[22:26] = bytes(4)  # the count of frames
    assert treat(bytes(streamed), ".flac")[1] == treat(whole, ".flac")[1]


def test_clipping_is_counted_and_never_wrapped():
    square = np.where(np.arange(8000) // 40 % 2, 1.0, -1.0)
    outcome, output = treat(encoded(np.clip(square + 0.05 * gaussian(8000), -1, 1)), ".wav")
    assert np.abs(decoded(output) - square).max() < 0.3
    sine = np.clip(1.02 * np.sin(np.arange(8000) / 5) + 0.05 * gaussian(8000), -1, 1)
    outcome, output = treat(encoded(sine), ".wav")
    assert not outcome.notes and np.abs(decoded(output) - sine).max() < 0.3
    # A named rule makes no promise to stay within full scale.
    done = run("denoise", "in.wav", "--rule", "sliding")
    assert "clipped at full scale" in done.stderr
    assert np.abs(decoded(done.stdout) - sine).max() < 0.3


@pytest.mark.parametrize("size", [0, 0x7FFFF000, 0xFFFFFFFF])
def test_a_stream_of_unknown_length_is_read_whole_and_gets_its_sizes(size):
    whole = encoded()
    streamed = bytearray(whole)
    streamed[4:8], streamed[40:44] = (struct.pack("<I", min(size + k, 2**32 - 1)) for k in (36, 0))
    assert treat(bytes(streamed), ".wav")[1] == treat(whole, ".wav")[1]


@pytest.mark.parametrize("container", ["WAV", "RF64", "AIFF", "FLAC"])
def test_a_truncated_file_is_never_passed_off_as_whole(container):
    error = treat(encoded(container=container)[:-1000], ".bin")[0].error
    assert "cut short" in error or "cannot be decoded" in error


def test_damaged_headers_are_named():
    assert "no data chunk" in treat(encoded()[:36], ".wav")[0].error
    assert "holds no sound" in treat(encoded(NOISY[:0]), ".wav")[0].error
    assert "0 channels" in treat(encoded()[:22] + bytes(2) + encoded()[24:], ".wav")[0].error
