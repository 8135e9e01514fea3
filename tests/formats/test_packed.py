"""Gzip around other formats, and lossy sound."""

import gzip
import io
from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import left, listing, run, table_text, treat, wave, write
from test_sound import NOISY, TRUTH

TABLE = table_text(wave()).encode()


def array_bytes():
    np.save(content := io.BytesIO(), wave())
    return content.getvalue()


@pytest.mark.parametrize(("content", "suffix"), [(TABLE, ".csv"), (array_bytes(), ".npy")])
def test_a_gzipped_file_gives_the_plain_ones_result_gzipped(content, suffix):
    half = len(content) // 2
    _, output = treat(gzip.compress(content[:half]) + gzip.compress(content[half:]), f"{suffix}.gz")
    assert gzip.decompress(output) == treat(content, suffix)[1] != content
    assert output[3:8] == bytes(5)  # no name, and no time


def test_the_name_of_the_output_says_whether_it_is_gzipped():
    write("in.csv", TABLE), write("in.csv.gz", gzip.compress(TABLE))
    expected = run("denoise", "in.csv").stdout
    run("denoise", "in.csv.gz", "-o", "plain.csv", "--residual", "rest.npy.gz")
    run("denoise", "in.csv", "-o", "packed.CSV.GZ")
    assert Path("plain.csv").read_bytes() == expected
    assert gzip.decompress(Path("packed.CSV.GZ").read_bytes()) == expected
    with gzip.open("rest.npy.gz") as file:
        assert np.load(file).shape == (400, 2)


def test_gzip_in_pipes_globs_and_folders():
    packed = write("runs/a.csv.gz", gzip.compress(TABLE)).read_bytes()
    write("runs/backup.tar.gz", packed)
    run("denoise", "runs", "--out-dir", "one"), run("denoise", "runs/*.csv.gz", "--out-dir", "two")
    outputs = {Path(folder, "a.csv.gz").read_bytes() for folder in ("one", "two")}
    assert outputs == {run("denoise", stdin=packed).stdout} and listing("one") == ["a.csv.gz"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gzip.compress(TABLE)[:-50], "cut short"),
        (gzip.compress(TABLE)[:-8] + bytes(8), "CRC"),
        (gzip.compress(gzip.compress(TABLE)), "Unpack it"),
        (gzip.compress(b""), "empty"),
        (gzip.compress(TABLE * 20), "which is the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_gzip_is_refused(content, cause, monkeypatch):
    monkeypatch.setattr("blockshrink.formats.archive.MAX_UNPACKED", 10 * len(TABLE))
    assert cause in treat(content, ".csv.gz")[0].error


LOSSY = {"a.ogg": ("OGG", "VORBIS"), "a.opus": ("OGG", "OPUS"), "a.mp3": ("MP3", "MPEG_LAYER_III")}


def record(name, folder="."):
    container, subtype = LOSSY[name]
    path = write(f"{folder}/{name}", b"")
    with soundfile.SoundFile(path, "w", 8000, 1, subtype, format=container) as sound:
        sound.title, sound.artist = "Dawn chorus", "Station 4"
        sound.write(NOISY)


@pytest.mark.parametrize("output", ["out.flac", "out.wav"])
@pytest.mark.parametrize("name", LOSSY)
def test_lossy_sound_is_written_losslessly_with_its_tags(name, output):
    record(name)
    run("denoise", name, "-o", output)
    with soundfile.SoundFile(output) as sound:
        assert (sound.title, sound.artist, sound.samplerate) == ("Dawn chorus", "Station 4", 8000)
        assert left(sound.read(), TRUTH, soundfile.read(name)[0]) < 0.5


def test_lossy_sound_becomes_flac_in_a_batch_and_wav_in_a_pipe():
    record("a.ogg", "one"), record("a.ogg", "both"), record("a.mp3", "both")
    run("denoise", "one", "--out-dir", "x"), run("denoise", "both", "--out-dir", "y")
    assert listing("x") == ["a.flac"] and listing("y") == ["a.mp3.flac", "a.ogg.flac"]
    assert run("denoise", stdin=Path("one/a.ogg").read_bytes()).stdout.startswith(b"RIFF")


def test_lossy_sound_is_never_written_and_m4a_is_not_read():
    record("a.mp3"), write("a.m4a", b"\0\0\0\x1cftypM4A " + bytes(99))
    assert ".flac or .wav" in run("denoise", "a.mp3", "-o", "b.mp3", status=2).stderr
    assert "ffmpeg -i" in run("denoise", "a.m4a", "-o", "b.wav", status=1).stderr
    assert listing() == ["a.m4a", "a.mp3"]


@pytest.mark.parametrize("rate", [8000, 22_050, 44_100])
@pytest.mark.parametrize("channels", [1, 2])
def test_an_mp3_is_read_to_its_end_whatever_its_first_frame_says(rate, channels):
    sound = np.concatenate((NOISY, np.zeros(4 * len(NOISY))))[:, None].repeat(channels, axis=1)
    soundfile.write(content := io.BytesIO(), sound, rate, format="MP3", bitrate_mode="VARIABLE")
    whole = content.getvalue()
    second = whole.index(whole[:2], 4)
    for mp3, copies in ((whole, 1), (whole[second:], 1), (whole + whole, 2)):
        output = run("denoise", "--strength", 0, stdin=mp3).stdout
        frames = soundfile.info(io.BytesIO(output)).frames
        assert 0 <= frames - copies * len(sound) <= (0 if mp3 is whole else 4000 * copies)


def test_a_chain_of_ogg_streams_is_not_cut_short():
    record("a.ogg")
    assert "ffmpeg -i" in run("denoise", stdin=2 * Path("a.ogg").read_bytes(), status=1).stderr


@pytest.mark.parametrize("name", LOSSY)
def test_lossy_sound_that_is_cut_short_is_refused(name):
    record(name)
    content = Path(name).read_bytes()
    assert "cut short" in treat(content[: len(content) * 3 // 5], ".bin")[0].error
