"""Sound: the background is learned from the pauses, followed, and told from music."""

import re

import numpy as np
import pytest
import soundfile
from support import gaussian, left, pair, report, run

from blockshrink import SettingsError, denoise
from blockshrink.bases.expansion import FREQUENCIES
from blockshrink.estimator.windows import FADE, cut_into_spans
from blockshrink.noise.background import bands_at, find_passages, spectrogram, with_background
from blockshrink.noise.model import NONE
from blockshrink.noise.sample import from_sample

RATE = 16_000


def speech(seconds, seed=0, rate=RATE, *, pauses=True):
    """Syllables with a gliding pitch and two formants, of unit variance."""
    rng, parts = np.random.default_rng(seed), []
    while sum(map(len, parts)) < seconds * rate:
        t = np.arange(int(rng.uniform(0.12, 0.3) * rate)) / rate
        pitch = rng.uniform(110, 190) * (1 + rng.uniform(-1, 1) * t)
        harmonics = np.arange(1, 16)[:, None]
        formants = rng.uniform([350, 1100], [800, 2200])
        heights = (1 / (1 + ((harmonics * pitch[0] - formants) / 150) ** 2)) @ [1, 0.4]
        voiced = heights @ np.sin(2 * np.pi * harmonics * np.cumsum(pitch) / rate)
        parts.append(rng.uniform(0.4, 1) * np.hanning(len(t)) ** 0.7 * voiced)
        if pauses and rng.random() < 0.35:
            parts.append(np.zeros(int(rng.uniform(0.15, 0.5) * rate)))
    joined = np.concatenate(parts)[: int(seconds * rate)]
    return joined / joined.std()


def strings(seconds, seed=0):
    """Four voices with vibrato that never rest, of unit variance."""
    rng, t = np.random.default_rng(seed), np.arange(int(seconds * RATE)) / RATE
    total = np.zeros(len(t))
    for lowest in (98, 196, 294, 440):
        notes = rng.choice([0, 2, 4, 5, 7, 9], int(seconds * 3) + 1)
        pitch = lowest * 2 ** (notes[(t * rng.uniform(1, 3)).astype(int)] / 12)
        phase = 2 * np.pi * np.cumsum(pitch * (1 + 0.005 * np.sin(35 * t + lowest))) / RATE
        total += sum(np.sin(k * phase) / k for k in range(1, 9))
    return total / total.std()


def room(seconds, seed=0, rate=RATE, *, peak=300):
    """Noise of unit variance with a broad hump at `peak` hertz, where it hides under a voice."""
    n = int(seconds * rate)
    hertz = np.fft.rfftfreq(n, 1 / rate)
    noise = np.fft.irfft(np.fft.rfft(gaussian(n, seed)) / (1 + ((hertz - peak) / 400) ** 2), n)
    return noise / noise.std()


def cafe(seconds):
    """Many distant voices in a room, of unit variance."""
    babble = sum(speech(seconds, seed) for seed in range(10, 26)) / 4 + 0.5 * room(seconds)
    return babble / babble.std()


def power_at(model, start, length=8000):
    """The spectrum that a window gets, in the signal's units."""
    level, variance = model.in_window(np.zeros(length), start=start, noisy=None, uncertainties=None)
    return model.sigma**2 * level * variance.spectrum


def in_band(power, low, high, rate=RATE):
    return power[(low <= FREQUENCIES * rate) & (FREQUENCIES * rate < high)].sum() / len(power)


def test_speech_in_a_cafe_at_5_decibels_is_reduced():
    truth = speech(4)
    noisy = truth + 10 ** (-5 / 20) * cafe(4)
    result = denoise(noisy, rate=RATE, jobs=1)
    remaining = left(result.signal, truth, noisy)
    assert remaining < 0.8
    assert "background" in result.finding
    assert 0.5 < result.risk / np.mean((result.signal - truth) ** 2) < 2


def test_a_fans_tones_are_removed_with_its_noise():
    truth, t = speech(4), np.arange(4 * RATE) / RATE
    tones = np.sin(2 * np.pi * np.outer([437, 1290], t))
    noisy = truth + 0.2 * room(4) + 0.15 * tones.sum(axis=0)
    error = denoise(noisy, rate=RATE, jobs=1).signal - truth
    assert np.abs(2 * tones @ error / len(t)).max() < 0.15 / 3


def test_denoising_again_changes_almost_nothing():
    noisy = speech(4) + 0.3 * room(4)
    once = denoise(noisy, rate=RATE, jobs=1).signal
    twice = denoise(once, rate=RATE, jobs=1).signal
    assert np.var(twice - once) < 0.05 * np.var(once - noisy)


@pytest.mark.parametrize("seed", range(2))
def test_clean_music_without_pauses_is_kept(seed):
    music = strings(3, seed)
    result = denoise(music, rate=RATE, jobs=1)
    assert np.var(result.signal - music) < 0.002 and result.doubtful_noise is None


@pytest.mark.parametrize("level", [0.05, 0.3])
def test_noisy_music_without_pauses_is_not_made_worse(level):
    truth = strings(3)
    noisy = truth + level * room(3)
    assert left(denoise(noisy, rate=RATE, jobs=1).signal, truth, noisy) < 1


def test_a_background_is_followed_as_it_changes():
    noise = np.concatenate((0.1 * room(10), 0.4 * room(10, peak=2500)))
    model = with_background(NONE, speech(20) + noise, RATE)
    early, late = power_at(model, 2 * RATE), power_at(model, 17 * RATE)
    assert 0.5 < in_band(early, 0, 1000) / 0.1**2 < 3
    assert 0.5 < in_band(late, 1500, 3500) / 0.4**2 < 4
    assert in_band(early, 1500, 3500) < 0.01 * in_band(late, 1500, 3500)


def test_a_long_silence_is_known_by_the_background_around_it():
    noisy = np.concatenate((speech(5), np.zeros(10 * RATE), speech(5, 1))) + 0.3 * room(20)
    assert power_at(with_background(NONE, noisy, RATE), 9 * RATE).mean() > 0.3**2


def test_what_may_be_the_subject_is_kept_in_doubt_unless_the_user_insists():
    alone = cafe(4)
    model = with_background(NONE, alone, RATE)
    assert model.doubtful.option == "--noise-from" and model.doubtful.sigma > 0.5 > model.sigma
    assert with_background(NONE, alone, RATE, insist=True).sigma > 0.8


@pytest.mark.parametrize("foreground", [speech, strings])
def test_plain_hiss_is_called_white_and_measured_closely(foreground):
    model = with_background(NONE, foreground(4) + 0.3 * gaussian(4 * RATE), RATE)
    assert (model.name, model.sigma) == ("white", pytest.approx(0.3, rel=0.06))


@pytest.mark.parametrize("name", ["heartbeat", "ringing", "tones"])
def test_a_measurement_stored_as_sound_loses_its_white_noise_all_the_same(name):
    truth, noisy = pair(name, 16_384)
    plain, as_sound = (denoise(noisy, rate=rate, jobs=1).signal for rate in (None, 8000))
    assert left(as_sound, truth, noisy) < 1.2 * left(plain, truth, noisy)


def test_the_model_is_nearly_the_same_at_any_sample_rate():
    spectrum, levels = np.fft.rfft(speech(4) + 0.3 * room(4), norm="forward"), []
    for rate in (8000, 16_000, 44_100, 96_000):
        resampled = np.fft.irfft(spectrum, 4 * rate, norm="forward")
        levels.append(in_band(power_at(with_background(NONE, resampled, rate), 0), 90, 2000, rate))
    assert max(levels) < 1.4 * min(levels)


def test_the_model_has_no_cliff_between_music_and_speech():
    voice, music, noise = speech(3), strings(3), 0.3 * room(3)

    def log_sigma(share):
        return np.log(
            with_background(NONE, (1 - share) * voice + share * music + noise, RATE).sigma
        )

    # Close in on the steepest change: a cliff would keep its height.
    ends = (0, 1)
    for _ in range(3):
        shares = np.linspace(*ends, 11)
        steps = np.abs(np.diff([log_sigma(share) for share in shares]))
        ends = shares[steps.argmax() :][:2]
    assert steps.max() < 0.03


@pytest.mark.parametrize("scale", [1e-200, 32_768, 1e200])
def test_volume_and_offset_do_not_matter(scale):
    noisy = speech(2) + 0.3 * room(2)
    expected = with_background(NONE, noisy, RATE).sigma
    found = with_background(NONE, scale * (noisy + 3), RATE).sigma
    assert found / scale == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("filler", [0.0, np.nan])
def test_digital_silence_and_gaps_are_not_taken_for_pauses(filler):
    noisy = speech(4) + 0.3 * room(4)
    padded = np.concatenate((np.full(RATE, filler), noisy, np.full(RATE, filler)))
    expected = with_background(NONE, noisy, RATE).sigma
    assert with_background(NONE, padded, RATE).sigma == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize(
    "values", [np.zeros(RATE), np.full(RATE, np.nan), gaussian(2000), np.eye(1, RATE, 99)[0]]
)
def test_too_little_sound_leaves_the_floor_as_it_is(values):
    assert with_background(NONE, values, RATE) is NONE


def test_a_long_recording_is_read_twice_and_a_passage_at_a_time():
    class Watched:
        def __len__(self):
            return 40 * RATE

        def __getitem__(self, part):
            lengths.append(part.stop - part.start)
            return gaussian(lengths[-1], part.start)

    lengths = []
    find_passages(Watched(), RATE, hiss=0, insist=False)
    assert 2 <= sum(lengths) / (40 * RATE) < 2.05 and max(lengths) < 8 * RATE


def test_the_result_does_not_depend_on_threads():
    noisy = speech(9) + 0.3 * room(9)
    one, two = (denoise(noisy, rate=RATE, jobs=jobs).signal for jobs in (1, 2))
    np.testing.assert_array_equal(one, two)


@pytest.mark.parametrize("rate", [8000, 11_025, 44_100, 192_000])
def test_a_spectrogram_keeps_the_variance_of_noise_and_of_a_line(rate):
    values = gaussian(rate) + 3 * np.sin(2 * np.pi * 1000 / rate * np.arange(rate))
    bands = bands_at(rate)
    power, unit, _ = spectrogram(values, bands)
    spectrum = unit**2 * power.mean(axis=0)
    assert bands.variance(bands.means(spectrum)) == pytest.approx(5.5, rel=0.03)
    assert bands.at_model_frequencies(spectrum).mean() == pytest.approx(5.5, rel=0.25)


def test_a_noise_sample_resolves_narrow_lines():
    t = np.arange(RATE) / RATE
    model = from_sample(gaussian(RATE) + 2 * np.sin(2 * np.pi * 1000 * t))
    power = model.sigma**2 * model.spectrum
    assert in_band(power, 970, 1030) == pytest.approx(2, rel=0.15)
    assert in_band(power, 2000, 8000) == pytest.approx(0.75, rel=0.15)


def test_digital_silence_does_not_dilute_a_noise_sample():
    model = from_sample(np.concatenate((np.zeros(3000), 1e200 * gaussian(3000))))
    assert (model.name, model.sigma) == ("white", pytest.approx(1e200, rel=0.05))


def by_second(values):
    return np.mean(values[: len(values) // RATE * RATE].reshape(-1, RATE) ** 2, axis=1)


@pytest.mark.parametrize("joint", [False, True])
def test_a_new_background_every_few_seconds_goes_like_a_steady_one(joint):
    rooms = [(0.5, 300), (0.08, 2500), (0.4, 1200), (0.1, 100)]
    parts = [level * room(4.5, seed, peak=peak) for seed, (level, peak) in enumerate(rooms)]
    truth, noise = speech(18), np.concatenate(parts)
    noisy = np.array([truth + noise, truth + noise[::-1]])
    error = denoise(noisy[: 1 + joint], rate=RATE, axis=1, joint=joint).signal[0] - truth
    apart = np.concatenate([denoise(each, rate=RATE).signal for each in np.split(noisy[0], 4)])
    assert error.var() < 1.15 * np.var(apart - truth) and all(by_second(error) < by_second(noise))
    changes = with_background(NONE, noisy[0], RATE).changes
    assert np.divide(changes, RATE) == pytest.approx([4.5, 9, 13.5], abs=0.25)


@pytest.mark.parametrize("sound", [speech(12) + 0.2 * room(12), strings(12) + 0.02 * room(12)])
def test_the_foreground_makes_no_steps(sound):
    assert with_background(NONE, sound, RATE).changes == ()


def test_a_swelling_background_is_followed_within_a_passage():
    levels = 0.2 * 10 ** (np.sin(np.arange(4 * RATE) / RATE * 2.5) / 4)
    noisy = speech(4) + levels * room(4, peak=1500)
    track = with_background(NONE, noisy, RATE).local
    followed = np.interp(np.arange(4 * RATE), track.places, track.levels) / 2
    assert not len(track.bounds) and np.std(followed - np.log(levels)) < np.log(levels).std() / 2


@pytest.mark.xfail(strict=True, reason="a slow swell is split by a step, and followed less closely")
def test_a_slow_swell_is_followed_closely():
    levels = 0.2 * 10 ** (np.sin(np.arange(4 * RATE) / RATE * 1.5) / 4)
    noisy = speech(4) + levels * room(4, peak=1500)
    track = with_background(NONE, noisy, RATE).local
    followed = np.interp(np.arange(4 * RATE), track.places, track.levels) / 2
    assert np.std(followed - np.log(levels)) < 0.3 * np.log(levels).std()


def test_the_level_does_not_follow_music():
    truth = strings(4) * 10 ** (np.sin(np.arange(4 * RATE) / RATE * 1.5) / 4)
    noise = 0.05 * room(4)
    assert all(
        by_second(denoise(truth + noise, rate=RATE).signal - truth) < 1.05 * by_second(noise)
    )


@pytest.mark.parametrize("seed", range(20))
def test_windows_write_each_sample_once_wherever_the_seams_are(seed):
    rng = np.random.default_rng(seed)
    segment = range(rng.integers(999), rng.integers(1000, 300_000))
    spans = cut_into_spans(segment, 2**16, np.sort(rng.integers(300_000, size=seed)).tolist())
    assert [at for span in spans for at in span.writes] == [*segment]
    for reads, writes in spans:
        assert reads.start in segment and reads.stop <= segment.stop and len(reads) <= 2**16
        assert (writes.start - reads.start) % 16 == 0 and len(writes) >= min(FADE, len(segment))
        assert writes.stop == segment.stop or writes.stop + FADE <= reads.stop


@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_a_low_tone_does_as_well_as_in_an_array(rate):
    truth = np.sin(2 * np.pi * 42.4 * np.arange(rate) / rate)
    noisy = truth + 0.004 * gaussian(rate)
    assert left(denoise(noisy, rate=rate).signal, truth, noisy) < 0.025


def test_no_hiss_bursts_through_at_loud_notes():
    since = np.arange(4 * RATE) % (RATE // 2) / RATE
    notes = sum(np.sin(2 * np.pi * 262 * k * since) / k**2 for k in range(1, 6))
    truth = notes * np.exp(-12 * since) * np.minimum(since / 0.005, 1)
    noise = 0.03 * truth.std() * gaussian(len(truth))
    spectrum = np.fft.rfft(denoise(truth + noise, rate=RATE).signal - truth)
    spectrum[: len(spectrum) // 2] = 0
    high = np.fft.irfft(spectrum).reshape(-1, 800)
    assert high.var(axis=1).max() < 0.1 * noise.var() / 2


@pytest.mark.parametrize("decibels", [0, 6, 20])
@pytest.mark.parametrize("rate", [None, RATE])
def test_reduce_leaves_an_even_floor(rate, decibels):
    truth = np.concatenate((speech(2), np.zeros(RATE), speech(1, 1)))
    noise, pause = 0.1 * gaussian(len(truth)), slice(2 * RATE + 2000, 3 * RATE - 2000)
    result = denoise(truth + noise, rate=rate, reduce=decibels)
    assert result.signal[pause].std() / 0.1 == pytest.approx(10 ** (-decibels / 20), rel=0.1)
    assert 0.6 < result.risk / np.var(result.signal - truth) < 1.6
    assert not decibels or f"at most {decibels} dB" in result.methods


@pytest.mark.parametrize(
    "options", [{"reduce": -1}, {"reduce": np.nan}, {"reduce": 6, "derivative": 1}]
)
def test_a_reduction_that_makes_no_sense_is_refused(options):
    with pytest.raises(SettingsError, match="reduce"):
        denoise(gaussian(100), **options)


def test_the_command_gives_a_sounds_levels_in_decibels():
    soundfile.write("in.wav", 0.1 * speech(3) + 0.01 * gaussian(3 * RATE), RATE)
    shown = run("denoise", "in.wav", "-o", "out.wav", "--reduce", 12, "--report", "report.jsonl")
    assert "noise of -40 dBFS" in shown.stderr and len(re.findall("dBFS", shown.stderr)) == 3
    (line,) = report()
    assert line["sigma"] == pytest.approx(0.01, rel=0.05) and line["options"] == {"reduce": 12}


@pytest.mark.parametrize("seconds", [0.2, 0.6, 1.0])
def test_a_brief_sound_is_no_evidence_of_a_background(seconds):
    """A breathy note that swells: its quietest moments are the note too."""
    t = np.arange(int(seconds * RATE)) / RATE
    breath = np.fft.irfft(
        np.fft.rfft(gaussian(len(t), 1)) / (1 + (t[: len(t) // 2 + 1] / t[-1] * 16) ** 4)
    )
    note = (strings(seconds) + breath / breath.std() / 4) * (1 + 3 * t / t[-1])
    noisy = note + note.std() / 30 * gaussian(len(t))
    assert left(denoise(noisy, rate=RATE).signal, note, noisy) < 1.1
    assert denoise(noisy, rate=RATE, noise="colored").sigma > 2 * note.std() / 30


def test_a_brief_sound_names_the_background_that_it_keeps():
    background = np.convolve(gaussian(RATE), 0.9 ** np.arange(60), "same")
    result = denoise(speech(1) + background / background.std() / 3, rate=RATE)
    assert result.doubtful_noise.option == "--noise colored"
    assert result.doubtful_noise.sigma == pytest.approx(1 / 3, rel=0.5)


def test_a_few_equal_samples_leave_no_click_in_a_rumble():
    rumble = np.convolve(gaussian(4 * RATE), np.hanning(200), "same")
    voice = speech(4)
    noisy = voice + rumble / rumble.std() / 3 + gaussian(4 * RATE, 1) / 1000
    at = int((np.abs(rumble) * (np.convolve(np.abs(voice), np.ones(2000), "same") == 0)).argmax())
    noisy[at : at + 6] = noisy[at]
    output = denoise(noisy, rate=RATE).signal
    assert np.abs(np.diff(output[at - 5 : at + 11])).max() < abs(noisy[at]) / 5
