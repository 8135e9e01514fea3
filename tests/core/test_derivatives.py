"""First and second derivatives, and their standard errors."""

import numpy as np
import pytest
from scipy import signal as filters
from support import bell, gaussian, run, table_text, write

from blockshrink import denoise
from blockshrink.estimator.derivative import finite_differences

TIMES = np.arange(2000) / 200
SCATTERED = np.sort(np.random.default_rng(1).uniform(0, 10, 2000))


def swing(times, order=0):
    """Two sines, or their derivative of an `order`."""
    return sum(a * w**order * np.sin(w * times + order * np.pi / 2) for a, w in ((1, 2), (0.5, 5)))


def squared_error(estimate, truth):
    return np.nanmean((estimate - truth) ** 2)


COPIES = swing(TIMES) + 0.05 * gaussian((4, 2000))
ENDS = pytest.mark.xfail(strict=True, reason="the ends of pure sines cost 1.4 times the filter's")


@pytest.mark.parametrize("order", [1, pytest.param(2, marks=ENDS)])
def test_it_rivals_a_filter_tuned_on_the_truth(order):
    truth = swing(TIMES, order)
    ours = denoise(COPIES, axis=1, times=TIMES, derivative=order).signal
    tuned = (filters.savgol_filter(COPIES, w, 4, order, 1 / 200) for w in range(51, 400, 40))
    assert squared_error(ours, truth) < 1.2 * min(squared_error(each, truth) for each in tuned)


@pytest.mark.parametrize("order", [1, 2])
def test_the_risk_is_the_mean_square_of_honest_errors(order):
    results = [denoise(noisy, times=TIMES, derivative=order) for noisy in COPIES]
    assert results[0].risk == pytest.approx(np.mean(results[0].error ** 2))
    error = squared_error(np.array([each.signal for each in results]), swing(TIMES, order))
    assert 0.5 < np.mean([each.risk for each in results]) / error < 2


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize(
    "times", [SCATTERED, TIMES[::-1], TIMES[::4].repeat(4)], ids=["uneven", "falling", "repeated"]
)
def test_it_respects_the_times_and_missing_samples(times, order):
    noisy = swing(times) + 0.02 * gaussian(2000)
    noisy[700:760] = noisy[::7] = np.nan
    slope = denoise(noisy, times=times, derivative=order).signal
    assert np.array_equal(np.isnan(slope), np.isnan(noisy))
    assert (
        squared_error(slope, swing(times, order))
        < 10.0 ** (order - 4) * swing(times, order).var() * 2
    )


def test_units_are_per_sample_per_second_or_the_axis_own():
    noisy = swing(TIMES) + 0.05 * gaussian(2000)
    dates = np.datetime64("2020-01-01") + np.arange(2000) * np.timedelta64(5, "ms")
    per_sample = denoise(noisy, derivative=2).signal
    for given in ({"rate": 200}, {"times": TIMES}, {"times": dates}):
        slope = denoise(noisy, derivative=2, **given).signal
        np.testing.assert_allclose(slope, 200**2 * per_sample, atol=0.01)


def test_rounded_stamps_do_not_roughen_it():
    noisy = swing(TIMES) + 0.01 * gaussian(2000)
    slope = denoise(noisy, times=np.floor(TIMES * 10 + 1e-6) / 10, derivative=1).signal
    assert squared_error(slope, swing(TIMES, 1)) < 1e-3


def test_nothing_is_differenced_across_a_break():
    lengths = [200, 1, 2, 3, 10, 200]
    ramps = np.concatenate([100 * k + 0.5 * np.arange(n) for k, n in enumerate(lengths)])
    noisy = ramps + 0.01 * gaussian(len(ramps))
    result = denoise(noisy, breaks=np.cumsum(lengths), derivative=1)
    assert np.flatnonzero(np.isnan(result.signal)).tolist() == [200]
    assert np.nanmax(np.abs(result.signal - 0.5) / result.error) < 4
    assert np.nanmax(result.error) < 0.05


def test_a_step_is_a_narrow_pulse_of_its_height():
    slope = denoise((np.arange(1000) >= 500) + 0.03 * gaussian(1000), derivative=1).signal
    assert slope[497:503].sum() == pytest.approx(1, abs=0.05)
    assert np.abs(np.delete(slope, range(497, 503))).max() < 0.02


@pytest.mark.parametrize("order", [1, 2])
def test_noise_free_input_gives_the_true_derivative(order):
    slope = denoise(swing(TIMES), times=TIMES, derivative=order).signal
    assert squared_error(slope, swing(TIMES, order)) < 1e-6 * swing(TIMES, order).var()


def test_a_fast_ripple_is_part_of_the_derivative():
    ripple = 2 * np.pi * 17
    noisy = swing(TIMES) + 0.05 * np.sin(ripple * TIMES) + 0.05 * gaussian(2000)
    truth = swing(TIMES, 1) + 0.05 * ripple * np.cos(ripple * TIMES)
    slope = denoise(noisy, times=TIMES, derivative=1).signal
    assert squared_error(slope, truth) < 0.05 * truth.var()


def test_colored_noise_is_allowed_for():
    noise = filters.lfilter([1], [1, -0.7], gaussian(2000))
    result = denoise(swing(TIMES) + 0.02 * noise, times=TIMES, derivative=1, noise="colored")
    error = squared_error(result.signal, swing(TIMES, 1))
    assert error < 0.005 * swing(TIMES, 1).var() and 1 / 3 < result.risk / error < 3


def test_a_long_signal_has_no_seams():
    times = np.arange(140_000) / 200
    errors = denoise(swing(times) + 0.05 * gaussian(len(times)), rate=200, derivative=1).signal
    errors -= swing(times, 1)
    assert np.abs(errors[200:-200]).max() < 0.3 and errors.std() < 0.05


@pytest.mark.parametrize("order", [1, 2])
def test_differences_are_exact_on_a_cubic_and_know_their_noise(order):
    times, cubic = SCATTERED[::200], np.polynomial.Polynomial([1, -2, 0.3, 0.1])
    found = finite_differences(times, cubic(times), order)
    np.testing.assert_allclose(found.derivative, cubic.deriv(order)(times))
    parabolas = [np.polyfit(times[3:6], row, 2) for row in np.eye(3)]
    weights = [np.polyval(np.polyder(each, order), times[4]) for each in parabolas]
    assert found.noise_gain[4] == pytest.approx(np.linalg.norm(weights))


def test_the_command_writes_the_derivative_in_the_axis_units():
    times = np.arange(1000) / 100
    write("in.csv", table_text(swing(times) + 0.02 * gaussian(1000), header="time (s),x (m)"))
    run("denoise", "in.csv", "-o", "out.csv", "--derivative", "1")
    slope = np.loadtxt("out.csv", delimiter=",", skiprows=1)[:, 1]
    assert squared_error(slope, swing(times, 1)) < 0.002 * swing(times, 1).var()


@pytest.mark.parametrize("order", [1, 2])
def test_growth_under_noise_in_proportion(order):
    truth = np.exp(TIMES)
    result = denoise(truth * (1 + 0.05 * gaussian(2000)), times=TIMES, derivative=order)
    assert result.noise == "proportional"
    assert np.median(np.abs(result.signal / truth - 1)) < 0.02


def test_hum_and_spikes_that_are_kept_are_differentiated_too():
    times = np.arange(4000) / 1000
    noisy = swing(times) + 0.2 * np.sin(100 * np.pi * times) + 0.02 * gaussian(4000)
    noisy[1500] += 5
    truth = swing(times, 1) + 20 * np.pi * np.cos(100 * np.pi * times)
    result = denoise(noisy, rate=1000, derivative=1)
    assert result.hum and result.spikes
    errors = result.signal - truth
    assert errors[[1499, 1501]] == pytest.approx([2500, -2500], rel=0.05)
    assert np.delete(errors, range(1495, 1506)).std() < 0.02 * truth.std()


NOISES = {
    "a low strength": (lambda rng: rng.normal(size=2000), {"strength": 0.7}),
    "a level that is too low": (lambda rng: rng.normal(size=2000), {"sigma": 0.06}),
    "Student's tails": (lambda rng: rng.standard_t(3, 2000) / 3**0.5, {}),
    "Laplace's tails": (lambda rng: rng.laplace(size=2000) / 2**0.5, {}),
    "some loud samples": (lambda rng: rng.normal(0, 1 + 4 * (rng.random(2000) < 0.05)), {}),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("noise", "options"), NOISES.values(), ids=NOISES)
def test_it_stays_sound_if_the_noise_is_not_as_assumed(noise, options, seed):
    noisy = np.sin(TIMES) + 0.1 * noise(np.random.default_rng(seed))
    slope = denoise(noisy, times=TIMES, derivative=1, **options).signal
    assert squared_error(slope, np.cos(TIMES)) < 0.2**2


@pytest.mark.parametrize("noise", [0.001, 0.005])
def test_a_ball_in_22_frames_falls_smoothly(noise):
    times = np.arange(22) / 30
    throws = 3.5 * times - 4.9 * times**2 + noise * gaussian((10, 22))
    results = [denoise(each, times=times, derivative=2) for each in throws]
    errors = np.array([each.signal + 9.8 for each in results])
    assert np.abs(errors).max() < 150 * noise and np.abs(np.diff(errors)).max() < 15 * noise
    assert np.mean(np.abs(errors) < [1.96 * each.error for each in results]) > 0.8


@pytest.mark.parametrize(("noise", "digits"), [(2e-4, 4), (1e-3, 3), (3e-5, 5)])
def test_against_a_measured_axis_the_peak_has_its_height(noise, digits):
    volts = np.linspace(3, 4.2, 20_000)
    slope = 1 + 9 * bell(volts, 3.7, 0.05)
    charge = np.cumsum(slope) * (volts[1] - volts[0])
    capacity = np.linspace(0, charge[-1], 3000)
    voltage = (np.interp(capacity, charge, volts) + noise * gaussian(3000)).round(digits)
    rows = (
        f"{10 * k},{v},{q:.6f}\n" for k, (v, q) in enumerate(zip(voltage, capacity, strict=True))
    )
    write("cell.csv", "Time (s),Voltage (V),Capacity (Ah)\n" + "".join(rows))
    done = run("denoise", "cell.csv", "--times", "voltage (v)", "--derivative", 1)
    header, *lines = done.stdout.decode().splitlines()
    assert header.endswith("d(Capacity)/d(Voltage) (Ah/V)") and "smoothed copy" in done.stderr
    in_python = denoise(capacity, times=voltage, derivative=1).signal
    for found in (np.loadtxt(lines, delimiter=",")[:, 2], in_python):
        assert found.max() == pytest.approx(10, rel=0.1) and found.min() > 0.8


@pytest.mark.parametrize("freedom", [2, 2.5])
def test_the_spikes_of_heavy_tails_count_as_noise(freedom):
    noises = (np.random.default_rng(seed).standard_t(freedom, 2000) for seed in range(8))
    results = [denoise(np.sin(TIMES) + 0.1 * each, times=TIMES, derivative=1) for each in noises]
    assert sum(squared_error(each.signal, np.cos(TIMES)) > 0.2**2 for each in results) <= 1
    assert {each.spikes.removed for each in results if each.spikes} == {True}
