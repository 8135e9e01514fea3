"""What happens only once survives, and pure noise gains no events."""

import numpy as np
import pytest
from support import gaussian, pair

from blockshrink import denoise
from blockshrink.bases.expansion import FREQUENCIES, Variance
from blockshrink.blending.methods import Blended
from blockshrink.estimator.events import JoinedWindows, restore_events
from blockshrink.estimator.windows import ScaledWindow
from blockshrink.rules.james_stein import Estimate

T = np.arange(4096)
REPEATING = {
    "sine": 12 * np.sin(T / 19),
    "tones": 9 * np.sin(T / 3.1) + 7 * np.sin(T / 1.3),
    "pulses": 30 * np.exp(-((T % 180 - 20) ** 2) / 20),
}
SHAPES = {
    "spike": np.ones(1),
    "box": -np.ones(5),
    "bump": np.hanning(30),
    "swing": np.hanning(16) * np.linspace(-1, 1, 16),
    "burst": np.hanning(36) * np.sin(np.arange(36) * 1.7),
}


def placed(shape, start, n=4096, size=None):
    event = np.zeros(n)
    event[start : start + len(shape)] = shape
    return event if size is None else event * size / np.linalg.norm(event)


def surviving(noisy, event):
    """The share of `event` that shows in the output when it is added to the input."""
    return (denoise(noisy + event).signal - denoise(noisy).signal) @ event / (event @ event)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("base", REPEATING)
def test_an_event_in_a_repeating_signal_survives(base, shape):
    event = placed(SHAPES[shape], 2080, size=10)
    assert surviving(REPEATING[base] + gaussian(4096), event) > 0.75


@pytest.mark.parametrize("width", [3, 7, 25, 80])
@pytest.mark.parametrize("name", ["heartbeat", "melody", "terrain", "ringing"])
def test_an_event_of_8_deviations_loses_at_most_a_quarter(name, width):
    event, truth = placed(np.hanning(width + 2)[1:-1], 2080, size=8), pair(name, 4096)[0]
    noisy = truth + event + gaussian((8, 4096))
    kept = (denoise(noisy, axis=1).signal - truth) @ event
    assert kept.sum() > 0.75 * ((noisy - truth) @ event).sum()


def test_a_glitch_of_two_steps_in_a_scope_trace_survives():
    clock = 2.5 * np.sign(np.sin(np.pi * (T + 0.5) / 250))
    trace = 0.08 * np.rint(clock / 0.08 + 0.35 * gaussian(4096))
    assert surviving(trace, placed(np.full(5, 0.16), 2100)) > 0.75


@pytest.mark.parametrize("period", [200, 360])
def test_a_beat_without_its_p_wave_stays_so(period):
    t = np.arange(20 * period)

    def wave(centre, width):
        return np.exp(-0.5 * ((t / period % 1 - centre) / width) ** 2)

    p_waves = 0.15 * wave(0.3, 0.025)
    beats = p_waves + wave(0.5, 0.012) - 0.2 * wave(0.53, 0.01) + 0.3 * wave(0.8, 0.05)
    assert surviving(beats + 0.045 * gaussian(len(t)), -p_waves * (t // period == 11)) > 0.75


def all_removed(signal, variance=None, noisy=None):
    """A window, and an estimate that took all of it for noise."""
    window = ScaledWindow(signal, variance or Variance(), 1.0, None, noisy, None)
    cells = -(-len(signal) // 16)
    return window, Blended(Estimate(signal.copy(), np.zeros(cells)), {}, [], np.zeros((0, 1)))


def with_events(*pairs):
    """The windows, which all have one spectrum, and their estimates with the events put back."""
    windows, estimates = map(list, zip(*pairs, strict=True))
    spectrum = windows[0].variance.spectrum
    covariance = None if spectrum is None else np.fft.irfft(spectrum)
    row = JoinedWindows([len(window.signal) for window in windows])
    return zip(windows, restore_events(row, windows, estimates, covariance), strict=True)


def put_back(*pairs):
    return [window.signal - each.estimate.removed for window, each in with_events(*pairs)]


def noises(kind, seed):
    """Noise, and the `Variance` that describes it."""
    white = gaussian(4096, seed)
    if kind == "varying":
        profile = np.geomspace(0.02, 4, 4096)
        return white * np.sqrt(profile), Variance(profile=profile)
    if kind == "colored":
        power = 1 / np.abs(1 - 0.8 * np.exp(2j * np.pi * FREQUENCIES)) ** 2
        power /= power.mean()
        return np.fft.irfft(np.fft.rfft(white) * np.sqrt(power)), Variance(spectrum=power)
    return white, Variance()


@pytest.mark.parametrize("kind", ["white", "colored", "varying"])
def test_pure_noise_seldom_gains_an_event(kind):
    restored = put_back(*(all_removed(*noises(kind, seed)) for seed in range(100)))
    assert sum(each.any() for each in restored) <= 4
    assert np.mean(np.square(restored)) < 2e-4


def test_an_event_is_judged_by_the_noise_around_it():
    noise, variance = noises("varying", 0)
    quiet, loud = (placed(SHAPES["bump"], start, size=3) for start in (100, 4000))
    (restored,) = put_back(all_removed(noise + quiet + loud, variance))
    assert restored @ quiet / 9 > 0.85
    assert not restored[2000:].any()


def test_heavy_tails_are_not_a_string_of_events():
    noise = gaussian(4096)
    noise[::100], noise[50::100] = 6, -6
    (restored,) = put_back(all_removed(noise))
    assert not restored.any()


def test_what_is_put_back_counts_as_noise_let_through():
    window, blended = all_removed(gaussian(1000) + placed(np.hanning(22), 490, 1000, size=9))
    ((_, result),) = with_events((window, blended))
    let_through = result.estimate.weighted_divergence
    assert let_through.sum() == pytest.approx(1, abs=0.01)
    assert let_through[30:33].sum() > 0.95


def test_windows_do_not_affect_each_other():
    pairs = [
        all_removed(gaussian(n, n) + placed(np.ones(3), start, n, size=12))
        for n, start in ((17, 0), (100, 97), (1500, 700), (333, 1))
    ]
    for one, together in zip(pairs, put_back(*pairs), strict=True):
        assert np.linalg.norm(together) > 8
        assert together == pytest.approx(put_back(one)[0], abs=1e-4)
