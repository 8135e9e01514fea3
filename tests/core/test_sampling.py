"""Missing samples, uneven and repeated times, and uncertainties."""

import numpy as np
import pytest
from support import gaussian, left, pair, report, run, table_text, write

from blockshrink import denoise
from blockshrink.bases.clock import pseudo_residuals, read_clock
from blockshrink.estimator.record import Channel
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.stream import denoise_in_memory
from blockshrink.noise.order import correlated_share


def uniform(size, seed=1):
    return np.random.default_rng(seed).random(size)


def random_times(n, span, seed=1):
    return np.sort(span * uniform(n, seed))


def with_column(noisy, uncertainties, times=None):
    """Denoise with uncertainties as a table gives them: nobody vouches for their scale."""
    channel = Channel(values=noisy, times=times, uncertainties=uncertainties)
    return denoise_in_memory([channel], Settings())[0]


def star(nights=60, period=0.58):
    """A sawtooth light curve, seen five times on each of a few nights."""
    first = np.random.default_rng(2).choice(900, nights, replace=False)
    times = np.sort((first[:, None] + 0.15 * uniform((nights, 5))).ravel())
    phase = times / period % 1
    return times, np.minimum(phase / 0.2, (1 - phase) / 0.8)


def test_the_error_grows_gradually_with_the_share_that_is_missing():
    truth, errors = np.sin(np.arange(3000) / 15), []
    for share in (0.06, 0.12, 0.3, 0.48, 0.52, 0.7):
        copies = np.where(uniform((3, 3000)) < share, np.nan, truth + 0.2 * gaussian((3, 3000)))
        errors.append(np.mean([left(denoise(each).signal, truth, each) for each in copies]))
    assert max(errors) < 0.09 and max(np.divide(errors[1:], errors[:-1])) < 1.9
    assert errors[4] < 1.3 * errors[3]


@pytest.mark.parametrize("hole", [300, 5000])
@pytest.mark.parametrize("as_times", [False, True])
def test_two_levels_around_a_long_hole_stay_apart(hole, as_times):
    truth = np.concatenate((np.zeros(150), np.full(hole, np.nan), np.full(150, 0.5)))
    noisy, present = truth + 0.3 * gaussian(len(truth)), np.isfinite(truth)
    if as_times:
        clean = denoise(noisy[present], times=np.flatnonzero(present)).signal
    else:
        clean = denoise(noisy).signal[present]
    assert clean[150:160].mean() - clean[140:150].mean() == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("sigma", [0.1, 1e-3])
def test_uneven_times_are_not_taken_for_noise(sigma):
    times = random_times(1000, 100)
    noisy = np.sin(times) + sigma * gaussian(1000)
    result = denoise(noisy, times=times)
    error = np.mean((result.signal - np.sin(times)) ** 2)
    assert result.sigma == pytest.approx(sigma, rel=0.15)
    assert error < 0.2 * sigma**2 and 0.5 < result.risk / error < 2


def test_the_axis_may_fall_and_have_any_origin_or_unit():
    times = random_times(500, 50)
    noisy = np.sin(times) + 0.1 * gaussian(500)
    plain = denoise(noisy, times=times).signal
    for moved in (-times, 1.7e9 + 60 * times, 1e-12 * times):
        np.testing.assert_allclose(denoise(noisy, times=moved).signal, plain, atol=0.003)


def test_steps_stay_sharp_at_uneven_times():
    times = random_times(800, 100)
    truth = np.floor(times / 17) % 2
    noisy = truth + 0.1 * gaussian(800)
    assert left(denoise(noisy, times=times).signal, truth, noisy) < 0.06


@pytest.mark.parametrize("repeats", [2, 5, 40])
def test_repeated_times_are_repeated_measurements(repeats):
    times = np.arange(400 // repeats).repeat(repeats)
    truth = np.sin(times / 3)
    noisy = truth + 0.1 * gaussian(400)
    result = denoise(noisy, times=times)
    assert np.ptp(result.signal.reshape(-1, repeats), axis=1).max() < 1e-5
    assert result.sigma == pytest.approx(0.1, rel=0.15)
    assert left(result.signal, truth, noisy) < 1.2 / repeats


def test_a_reading_far_from_its_repeats_is_not_averaged_away():
    times = np.arange(100).repeat(5)
    noisy = np.sin(times / 9) + 0.1 * gaussian(500)
    noisy[252] += 3
    assert np.abs(denoise(noisy, times=times).signal - noisy)[250:255].max() < 0.5


@pytest.mark.parametrize("speed", [0.1, 0.9])
@pytest.mark.parametrize("stamps", ["whole seconds", "on arrival", "rounded"])
def test_an_even_clock_is_seen_through_poor_stamps(stamps, speed):
    ticks = np.arange(2000)
    times = {
        "whole seconds": (ticks + 3) // 10,
        "on arrival": ticks + 0.9 * uniform(2000),
        "rounded": np.rint(ticks * 1.6),
    }[stamps]
    noisy = np.sin(speed * ticks) + 0.02 * gaussian(2000)
    assert read_clock(times.astype(float), noisy).is_even
    np.testing.assert_array_equal(denoise(noisy, times=times).signal, denoise(noisy).signal)


def test_a_step_that_changes_slowly_is_even_enough():
    noisy = pair("bumps", 1500)[1]
    for times in (1e7 / np.linspace(4000, 9000, 1500), np.logspace(-3, 3, 1500)):
        np.testing.assert_array_equal(denoise(noisy, times=times).signal, denoise(noisy).signal)


@pytest.mark.parametrize("errors_given", [True, False])
def test_a_sparse_light_curve_keeps_its_amplitude(errors_given):
    times, truth = star()
    errors = 0.03 + 0.05 * uniform(300, seed=4)
    noisy = truth + errors * gaussian(300)
    clean = with_column(noisy, errors if errors_given else None, times).values
    assert clean.std() == pytest.approx(truth.std(), rel=0.04)
    assert left(clean, truth, noisy) < 0.6


def test_a_period_shorter_than_the_steps_is_found():
    times = random_times(400, 2000)
    truth = np.sin(times / 0.9) + 0.3 * np.sin(times / 0.45 + 1)
    noisy = truth + 0.1 * gaussian(400)
    assert left(denoise(noisy, times=times).signal, truth, noisy) < 0.1


@pytest.mark.parametrize("seed", range(3))
def test_the_noise_is_found_beside_a_period_that_no_two_samples_trace(seed):
    rng = np.random.default_rng(seed)
    times = np.sort(rng.uniform(0, 300, 200))
    truth = np.sin(2 * np.pi * times / 0.37) + 0.3 * np.sin(4 * np.pi * times / 0.37 + 1)
    noisy = truth + 0.2 * rng.normal(size=200)
    assert left(denoise(noisy, times=times).signal, truth, noisy) < 0.3


def noisy_in_places(n=1000):
    truth, errors = np.sin(np.arange(n) / 80), np.where(uniform(n) < 0.1, 1, 0.1)
    return truth, truth + errors * gaussian(n), errors


def test_a_column_of_uncertainties_gains_18_decibels():
    truth, noisy, errors = noisy_in_places()
    write("in.csv", table_text(noisy, errors, header="time,flux,flux_err"))
    run("denoise", "in.csv", "-o", "out.csv", "--report", "report.jsonl")
    _, clean, kept = np.loadtxt("out.csv", delimiter=",", skiprows=1).T
    np.testing.assert_array_equal(kept, errors)
    assert left(clean, truth, noisy) < 10**-1.8 and report()[0]["noise"] == "uncertainties"


@pytest.mark.parametrize("factor", [0.2, 1, 30])
def test_the_scale_of_a_column_is_checked_against_the_scatter(factor):
    truth, noisy, errors = noisy_in_places()
    result = with_column(noisy, factor * errors)
    assert left(result.values, truth, noisy) < 10**-1.8
    assert result.diagnostics.sigma == pytest.approx(np.sqrt(np.mean(errors**2)), rel=0.15)


def test_scatter_far_beyond_the_uncertainties_is_kept():
    truth, errors = gaussian(500, seed=3), 0.05 + 0.1 * uniform(500)
    noisy = truth + errors * gaussian(500)
    result = with_column(noisy, errors, random_times(500, 100))
    assert left(result.values, truth, noisy) < 1.05 and result.diagnostics.doubtful_noise


@pytest.mark.parametrize("bad", [0, -1, np.nan, np.inf, 1e-30, 1e30])
def test_bad_uncertainties_do_not_dominate(bad):
    truth, noisy, errors = noisy_in_places()
    errors[np.flatnonzero(errors < 1)[::60]] = bad
    assert left(with_column(noisy, errors).values, truth, noisy) < 0.03


def test_a_column_of_zeros_is_ignored():
    noisy = pair("doppler", 600)[1]
    np.testing.assert_array_equal(with_column(noisy, np.zeros(600)).values, denoise(noisy).signal)


def test_uncertainties_over_many_decades_leave_no_part_worse():
    truth = np.logspace(0, -8, 1000)
    errors = 0.02 * truth * np.exp(0.5 * gaussian(1000, seed=2))
    noisy = truth + errors * gaussian(1000)
    clean = denoise(noisy, sigma=errors).signal
    for part in np.split(np.arange(1000), 5):
        assert left(clean[part] / truth[part], 1, noisy[part] / truth[part]) < 0.5


@pytest.mark.parametrize(
    "method", [{"basis": "sym8", "rule": "geometric"}, {"rule": "ti"}, {"basis": "stft"}], ids=str
)
def test_named_methods_work_on_scattered_samples(method):
    times = random_times(1000, 30)
    noisy = np.where(uniform(1000, seed=5) < 0.2, np.nan, np.sin(times) + 0.2 * gaussian(1000))
    result = denoise(noisy, times=times, **method)
    assert left(result.signal, np.sin(times), noisy) < 0.2 and "splines" not in result.weights


def test_bursts_years_apart_are_each_denoised():
    within = np.tile(random_times(60, 5), 12)
    times = 3e7 * np.arange(12).repeat(60) + within
    truth = np.sin(within) + 5 * gaussian(12).repeat(60)
    noisy = truth + 0.1 * gaussian(720, seed=2)
    assert left(denoise(noisy, times=times).signal, truth, noisy) < 0.2


@pytest.mark.parametrize("order", [1, 2, 3])
def test_pseudo_residuals_are_unit_contrasts_that_remove_polynomials(order):
    times, variances = random_times(12, 5), 0.5 + uniform(12, seed=2)
    contrasts = np.array([pseudo_residuals(times, row, order, variances) for row in np.eye(12)])
    np.testing.assert_allclose(variances @ contrasts**2, 1)
    np.testing.assert_allclose(np.vander(times, order).T @ contrasts, 0, atol=1e-9)


def test_dropped_rows_of_a_fast_signal_are_not_taken_for_colored_noise():
    times = np.flatnonzero(uniform(2000) > 0.03)
    noisy = np.sin(0.3 * times) + 0.02 * gaussian(len(times))
    result = denoise(noisy, times=times)
    assert result.sigma == pytest.approx(0.02, rel=0.1) and not result.doubtful_noise
    assert left(result.signal, np.sin(0.3 * times), noisy) < 0.1


def test_noise_in_proportion_is_found_at_uneven_times():
    times = random_times(1500, 60)
    truth = np.exp(times / 6 + np.sin(times))
    noisy = truth * (1 + 0.02 * gaussian(1500))
    assert left(denoise(noisy, times=times).signal / truth, 1, noisy / truth) < 0.15


@pytest.mark.parametrize("share", [0.02, 0.3])
def test_missing_samples_do_not_hide_that_the_noise_changes(share):
    truth = np.sin(np.arange(4000) / 50)
    noisy = truth + np.repeat([0.05, 0.4], 2000) * gaussian(4000)
    noisy[uniform(4000) < share] = np.nan
    assert left(denoise(noisy).signal, truth, noisy) < 0.1


def test_doubled_rows_are_not_taken_for_pairs_without_noise():
    rows = np.arange(1000).repeat(1 + (uniform(1000, seed=3) < 0.1))
    times = random_times(1000, 100)
    noisy = np.sin(times) + 0.1 * gaussian(1000)
    assert denoise(noisy[rows], times=times[rows]).sigma == pytest.approx(0.1, rel=0.15)


def test_rounded_values_at_uneven_times_are_smoothed():
    times = random_times(2000, 6)
    noisy = np.rint(20 * np.sin(times) + 0.2 * gaussian(2000))
    assert left(denoise(noisy, times=times).signal, 20 * np.sin(times), noisy) < 0.2


def chirp(times):
    """It sweeps up to half a cycle per unit of time, over 2,048 units."""
    return 10 * np.sin(np.pi * times**2 / 4096)


def resonance(times):
    """A random vibration in a band around 0.3 cycles per unit of time."""
    turns = np.outer(times, 0.27 + 0.06 * uniform(200, seed=7)) + uniform(200, seed=8)
    return np.sin(2 * np.pi * turns).sum(axis=1)


@pytest.mark.parametrize("signal", [chirp, resonance])
@pytest.mark.parametrize("sampling", ["45% missing", "75% missing", "random times"])
def test_a_signal_too_fast_for_its_samples_is_kept(signal, sampling):
    times = random_times(600, 2048) if sampling == "random times" else np.arange(2048.0)
    noisy = signal(times) + gaussian(len(times))
    if "missing" in sampling:
        noisy[uniform(2048) < int(sampling[:2]) / 100] = np.nan
    result = denoise(noisy, times=times)
    assert left(result.signal, signal(times), noisy) < 1.05
    # Either close samples show the level, or what could not be told from signal is named.
    assert result.doubtful_noise or 0.5 < result.sigma < 1.5


@pytest.mark.parametrize("signal", [chirp, resonance])
@pytest.mark.parametrize("share", [0.02, 0.15])
def test_a_fast_signal_with_few_holes_is_still_denoised(signal, share):
    truth = signal(np.arange(2048))
    noisy = np.where(uniform(2048) < share, np.nan, truth + gaussian(2048))
    result = denoise(noisy)
    assert result.sigma == pytest.approx(1, rel=0.25) and left(result.signal, truth, noisy) < 0.5


@pytest.mark.parametrize("share", [0.1, 0.45, 0.8])
def test_a_steady_reading_with_gaps_becomes_flat_on_request(share):
    for noisy in np.where(uniform((4, 1500)) < share, np.nan, 20 + gaussian((4, 1500))):
        assert denoise(noisy).doubtful_noise.option == "--noise white"
        result = denoise(noisy, noise="white")
        assert left(result.signal, 20, noisy) < 0.03 and not result.doubtful_noise


def test_the_correlated_share_is_that_of_a_sinusoid_in_noise():
    times = np.sort(np.random.default_rng(1).choice(20_000, 5000, replace=False)).astype(float)
    assert correlated_share(times, gaussian(5000)) == 0
    # Over few lags the correlation may be near its peak, which overstates the share.
    mixed = np.sin(1.3 * times) + 0.5**0.5 * gaussian(5000)
    assert 0.45 < correlated_share(times, mixed) < 0.5 * 2**0.5


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [1e160, 1e-150])
@pytest.mark.parametrize("kind", ["holes", "sparse", "times", "repeats", "errors", "derivative"])
def test_huge_and_tiny_values_give_the_same_result(kind, scale):
    times = {"times": random_times(600, 600), "repeats": np.arange(600) // 3 * 3.0}.get(kind)
    errors = 0.1 * np.exp(0.5 * gaussian(600, seed=3))
    noisy = 3 * np.sin((np.arange(600) if times is None else times) / 5) + errors * gaussian(600)
    noisy[uniform(600, seed=2) < {"holes": 0.1, "sparse": 0.5}.get(kind, 0)] = np.nan

    def denoised(unit):
        if kind == "errors":
            return with_column(unit * noisy, unit * errors).values / unit
        return (
            denoise(unit * noisy, times=times, derivative=int(kind == "derivative")).signal / unit
        )

    np.testing.assert_allclose(denoised(scale), denoised(1), atol=0.003)


def test_a_few_scattered_samples_are_not_flattened_on_trust():
    times = np.sort(np.random.default_rng(1).choice(2048, 70, replace=False))
    noisy = chirp(times) + gaussian(70)
    result = denoise(noisy, times=times)
    assert left(result.signal, chirp(times), noisy) <= 1
    assert result.doubtful_noise.sigma == pytest.approx(noisy.std(), rel=0.3)


def test_jitter_does_not_turn_a_fast_signal_into_noise():
    times = np.arange(2048) + 0.6 * uniform(2048)
    truth = chirp(times) + chirp(times / 2)
    noisy = truth + 0.3 * gaussian(2048)
    assert left(denoise(noisy, times=times).signal, truth, noisy) < 1.05


@pytest.mark.parametrize("shape", ["sweep", "pulses"])
@pytest.mark.parametrize("sampling", ["random", "jittered"])
def test_a_strong_signal_at_uneven_times_passes_for_no_kind_of_noise(shape, sampling):
    times = {"random": random_times(3000, 3000), "jittered": np.arange(3000) + 0.7 * uniform(3000)}
    times = times[sampling]
    shapes = {
        "sweep": np.sin(times / 6 + 9 * np.sin(times / 400)),
        "pulses": np.exp(4 * np.sin(times / 18) - 3),
    }
    truth = 1000 * shapes[shape]
    noisy = truth + gaussian(3000)
    assert left(denoise(noisy, times=times).signal, truth, noisy) < 1.05


def test_tall_pulses_with_missing_samples_do_not_pass_for_noise_in_proportion():
    for times in (np.flatnonzero(row > 0.4) for row in uniform((4, 3000))):
        truth = 6000 * np.exp(4 * np.sin(times / 90) - 4)
        noisy = truth + gaussian(len(times))
        assert left(denoise(noisy, times=times).signal, truth, noisy) < 1.05


@pytest.mark.parametrize("period", [0.37, 0.6, 3])
def test_a_star_that_varies_far_faster_than_it_is_observed_is_kept(period):
    times = np.sort(np.random.default_rng(3).uniform(0, 2000, 250))
    truth = 15 + 0.4 * np.sin(2 * np.pi * times / period)
    noisy = truth + 0.03 * gaussian(250)
    assert left(denoise(noisy, times=times).signal, truth, noisy) < 1


@pytest.mark.parametrize("sigma", [0.01, 0.1])
@pytest.mark.parametrize("absent", [0.01, 0.05])
def test_a_chirp_with_absent_rows_ends_about_as_when_whole(absent, sigma):
    times = np.arange(2000.0)
    truth = np.sin(np.pi * times**2 / 5000)
    noisy, kept = truth + sigma * gaussian(2000), uniform(2000) > absent
    whole = left(denoise(noisy).signal, truth, noisy)
    clean = denoise(noisy[kept], times=times[kept]).signal
    assert left(clean, truth[kept], noisy[kept]) < 1.3 * whole
