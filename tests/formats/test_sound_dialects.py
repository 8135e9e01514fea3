"""Sound files as recorders, converters and taggers really write them."""

import hashlib
import struct

import numpy as np
import pytest
from support import left, treat
from test_sound import NOISY, TRUTH, chunk, decoded, encoded

ID3 = b"ID3\3\0\0\0\0\1\4" + b"TIT2".ljust(132, b"\0")


def riff(*chunks):
    return chunk(b"RIFF", b"WAVE" + b"".join(chunks))


def fmt(size, bits, tag=1):
    return chunk(b"fmt ", struct.pack("<HHIIHH", tag, 1, 8000, 8000 * size, size, bits))


def bodies(content):
    """The chunks of a WAV file, which must be well formed."""
    assert struct.unpack_from("<I", content, 4) == (len(content) - 8,)
    found, at = {}, 12
    while at < len(content):
        name, size = struct.unpack_from("<4sI", content, at)
        found[name] = content[at + 8 : at + 8 + size]
        at += 8 + size + size % 2
    assert at == len(content)
    return found


def rebuilt(found):
    return riff(*(chunk(name, body) for name, body in found.items()))


def through(content):
    outcome, output = treat(content, ".wav")
    assert not outcome.error
    return bodies(output)


@pytest.mark.parametrize(("dtype", "bits"), [("<i4", 24), ("<i4", 20), ("<i2", 12)])
@pytest.mark.parametrize("place", ["top", "low", "low under zeros"])
def test_samples_are_found_wherever_they_lie_in_their_bytes(dtype, bits, place):
    size, full = np.dtype(dtype).itemsize, 2 ** (bits - 1)
    lay_out = {
        "top": lambda samples: samples << 8 * size - bits,
        "low": lambda samples: samples,
        "low under zeros": lambda samples: samples % 2**bits,
    }[place]
    samples = np.rint(NOISY * full).astype(dtype)
    top = through(riff(fmt(size, bits), chunk(b"data", (samples << 8 * size - bits).tobytes())))
    clean = np.frombuffer(top[b"data"], dtype) >> 8 * size - bits
    assert left(clean / full, TRUTH, NOISY) < 0.1
    found = through(riff(fmt(size, bits), chunk(b"data", lay_out(samples).tobytes())))
    np.testing.assert_array_equal(np.frombuffer(found[b"data"], dtype), lay_out(clean))


def test_bits_beyond_those_stated_are_kept():
    data = chunk(b"data", np.rint(NOISY * 2**15).astype("<i2").tobytes())
    assert through(riff(fmt(2, 12), data))[b"data"] == through(riff(fmt(2, 16), data))[b"data"]


@pytest.mark.parametrize("subtype", ["IMA_ADPCM", "MS_ADPCM"])
@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("cut", [0, 8])
def test_adpcm_keeps_its_blocks_and_its_length(subtype, channels, cut):
    before = bodies(encoded(np.tile(NOISY[:3900, None], channels), subtype, rate=44100 // channels))
    # Other programs use the same blocks at any rate, and may cut the last one short.
    before[b"fmt "] = before[b"fmt "][:4] + struct.pack("<I", 8000) + before[b"fmt "][8:]
    before[b"data"] = before[b"data"][: len(before[b"data"]) - cut]
    before[b"fact"] = struct.pack("<I", 3900)
    outcome, output = treat(rebuilt(before), ".wav")
    after = bodies(output)
    assert outcome.signals[0].diagnostics.samples == 3900
    assert len(after[b"data"]) == len(before[b"data"])
    assert (after[b"fmt "], after[b"fact"]) == (before[b"fmt "], before[b"fact"])
    after[b"data"] += bytes(cut)
    sound = decoded(rebuilt(after)).reshape(-1, channels)[:3900, -1]
    assert left(sound, TRUTH[:3900], NOISY[:3900]) < 0.2


def test_unchanged_adpcm_is_not_encoded_again():
    content = encoded(subtype="IMA_ADPCM")
    assert treat(content, ".wav", strength=0)[1] == content


def test_a_piped_float_file_gets_its_true_count_and_peak():
    whole = encoded(subtype="FLOAT")
    streamed = bytearray(whole)
    for at in (4, whole.index(b"fact") + 8, whole.index(b"data") + 4):
        streamed[at : at + 4] = struct.pack("<I", 0x7FFFF000)
    found = through(bytes(streamed))
    sizes = np.abs(np.frombuffer(found[b"data"], "<f4"))
    assert found[b"fact"] == struct.pack("<I", 4000)
    assert found[b"PEAK"][8:] == struct.pack("<fI", sizes.max(), sizes.argmax())


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_24"])
@pytest.mark.parametrize("following", [b"", chunk(b"LIST", b"INFOINAM\2\0\0\0x\0")])
@pytest.mark.parametrize("streamed", [False, True])
def test_a_missing_pad_byte_is_supplied(subtype, following, streamed):
    whole = encoded(NOISY[:3999], subtype)
    content = bytearray(whole[:-1] + following)
    content[4:8] = struct.pack("<I", len(content) - 8)
    if streamed:
        content[4:8] = content[40:44] = b"\xff" * 4
    assert through(bytes(content)) == through(riff(whole[12:], following))


@pytest.mark.parametrize("step", [1, -1])
def test_a_checksum_describes_the_new_samples(step):
    before = bodies(encoded())
    after = through(rebuilt(before | {b"MD5 ": hashlib.md5(before[b"data"]).digest()[::step]}))
    assert after[b"data"] != before[b"data"]
    assert after[b"MD5 "] == hashlib.md5(after[b"data"]).digest()[::step]


@pytest.mark.parametrize("ending", [b"TAG" + b"title".ljust(125), bytes(7), chunk(b"id3 ", ID3)])
def test_what_follows_the_file_proper_stays_outside_it(ending):
    assert treat(encoded() + ending, ".wav")[1] == treat(encoded(), ".wav")[1] + ending


def test_flac_between_id3_tags_keeps_them():
    content, closing = encoded(container="FLAC"), b"TAG" + b"title".ljust(125)
    output = treat(ID3 + content + closing, ".flac")[1]
    assert output == ID3 + treat(content, ".flac")[1] + closing


def test_unsigned_aifc_is_read():
    content = encoded(subtype="PCM_U8", container="AIFF")
    assert b"raw " in content
    assert left(decoded(treat(content, ".aifc")[1]), TRUTH, NOISY) < 0.1


def flac_of_20_bits():
    content = bytearray(encoded(subtype="PCM_24", container="FLAC"))
    content[21] -= 4 << 4
    return bytes(content)


def mp3_in_wav():
    form = struct.pack("<HHIIHHHHIHHH", 0x55, 1, 8000, 1000, 1, 0, 12, 1, 2, 144, 1, 0)
    return riff(chunk(b"fmt ", form), chunk(b"data", encoded(NOISY, "MPEG_LAYER_III", "MP3")))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (flac_of_20_bits, "20 bits per sample"),
        (mp3_in_wav, "MP3"),
        (lambda: encoded(subtype="IMA_ADPCM", container="AIFF"), "compressed as 'ima4'"),
        (lambda: ID3 + encoded(), "behind an ID3 tag"),
        (lambda: encoded(container="W64"), "sound in a format not read here"),
    ],
)
def test_what_is_not_read_is_refused_for_the_true_reason(make, cause):
    assert cause in treat(make(), ".bin")[0].error
