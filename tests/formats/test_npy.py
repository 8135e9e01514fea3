import io

import numpy as np
import pytest
from support import gaussian, left, treat, wave

from blockshrink import denoise

# With AVX2 kernels, the last bits of a float32 product's row depend on the rows beside it.
BATCH_ROUNDING = 5e-6


def saved(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def through(array, **options):
    outcome, output = treat(saved(array), ".npy", **options)
    return outcome, np.load(io.BytesIO(output))


@pytest.mark.parametrize(
    "dtype", ["<f2", "<f4", ">f4", "<f8", ">f8", "g", "<i2", ">i4", "u2", "i8"]
)
def test_floats_keep_their_type_and_integers_become_floats(dtype):
    array = (1000 + 20 * wave()).astype(dtype)
    result = through(array)[1]
    assert result.dtype == (array.dtype if array.dtype.kind == "f" else np.float64)
    np.testing.assert_allclose(result, denoise(array).signal, rtol=np.finfo(result.dtype).eps * 2)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(300, 2), (2, 300), (2, 300, 3), (300, 1)])
def test_the_longest_axis_is_time(shape, order):
    axis, count = shape.index(300), int(np.prod(shape)) // 300
    lanes = np.array([wave(300, seed) * (seed != 1) for seed in range(count)])
    array = np.moveaxis(lanes.reshape(*np.delete(shape, axis), 300), -1, axis).copy(order)
    outcome, result = through(array)
    assert f"time along axis {axis}" in outcome.description
    assert result.flags.f_contiguous == array.flags.f_contiguous
    np.testing.assert_array_equal(result, denoise(array, axis=axis).signal)
    # Like lanes share their noise model, so they are compared as the rows of one plain matrix.
    rows = np.moveaxis(result, axis, -1).reshape(count, 300)
    np.testing.assert_allclose(rows, denoise(lanes, axis=1).signal, rtol=0, atol=BATCH_ROUNDING)


def test_another_axis_and_a_single_lane_can_be_chosen():
    array = np.array([wave(40, seed) for seed in range(50)])
    result = through(array, axis=-1, columns=("2",))[1]
    np.testing.assert_array_equal(result[1], denoise(array[1]).signal)
    np.testing.assert_array_equal(np.delete(result, 1, 0), np.delete(array, 1, 0))


def test_complex_parts_are_two_signals():
    result = through(wave() + 1j * wave(seed=1))[1]
    parts = np.array([wave(), wave(seed=1)])
    np.testing.assert_array_equal([result.real, result.imag], denoise(parts).signal)
    alone = [denoise(part).signal for part in parts]
    np.testing.assert_allclose([result.real, result.imag], alone, rtol=0, atol=BATCH_ROUNDING)


def test_markers_and_nan_stay():
    array = wave().astype("f4")
    array[[5, 9]] = -99.99, np.nan
    outcome, result = through(array)
    np.testing.assert_array_equal(result[[5, 9]], array[[5, 9]])
    assert outcome.signals[0].diagnostics.missing == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (saved(np.array([{}, 1], object)), "never loaded"),
        (saved(np.zeros(9, "f4,f4")), "plain array of numbers"),
        (saved(np.zeros((0, 3))), "no signal"),
        (saved(np.float64(1)), "no signal"),
        (saved(wave())[:-8], "cut short"),
        (saved(wave()).replace(b"(400,), }" + b" " * 9, b"(400000000000,), }"), "cut short"),
        (saved(wave())[:40], "header is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arrays_are_refused(content, cause):
    assert cause in treat(content, ".npy")[0].error


def spectra(count=60, points=40):
    heights = np.random.default_rng(0).uniform(5, 15, count)
    peak = np.exp(-0.5 * ((np.arange(points) - 20) / 4) ** 2)
    return heights, np.outer(heights, peak) + 0.1 * gaussian((count, points))


@pytest.mark.parametrize("order", "CF")
def test_a_stack_of_short_spectra_keeps_their_heights(order):
    heights, stack = spectra()
    outcome, result = through(stack.copy(order))
    assert "along axis 1 (it is smoother that way" in outcome.description
    np.testing.assert_allclose(result[:, 20], heights, atol=0.4)


@pytest.mark.parametrize("flip", [np.asarray, np.transpose])
@pytest.mark.parametrize(
    "times",
    [np.round(np.arange(400) / 360, 3), np.cumsum(1 + 0.2 * gaussian(400)), -np.arange(400) / 7],
    ids=["rounded", "jittered", "falling"],
)
def test_an_axis_in_the_first_lane_is_kept_and_used(times, flip):
    array = np.column_stack((times, wave(), wave(seed=1))).astype("f4")
    outcome, output = through(flip(array))
    assert [reason for _, reason in outcome.left_alone] == ["an axis"]
    np.testing.assert_array_equal(flip(output)[:, 0], array[:, 0])
    assert np.mean(flip(output)[:, 1:] != array[:, 1:]) > 0.9


def test_a_rounded_axis_is_kept_beside_a_curve_that_only_rises():
    array = np.column_stack((np.round(np.arange(400) / 360, 3), np.cumsum(9 + wave())))
    assert through(array)[0].left_alone == [("[:, 0]", "an axis")]


def test_a_heating_curve_beside_an_even_axis_is_a_signal():
    heating = np.arange(400) + 0.1 * gaussian(400)
    outcome, _ = through(np.column_stack((heating, np.arange(400) / 10)))
    assert [signal.column for signal in outcome.signals] == [1]


def test_a_matrix_keeps_the_axes_on_both_its_sides():
    heights, stack = spectra()
    matrix = np.block([[0, 400 + np.arange(40) / 3], [np.arange(60)[:, None] * 2.5, stack]])
    result = through(matrix)[1]
    np.testing.assert_array_equal(result[0], matrix[0])
    np.testing.assert_array_equal(result[:, 0], matrix[:, 0])
    np.testing.assert_allclose(result[1:, 21], heights, atol=0.4)
    assert np.mean(result[1:, 1:] != stack) > 0.9


def test_a_lane_can_be_named_as_the_uncertainties():
    array = np.column_stack((wave(), 0.5 + 0.01 * gaussian(400, 1)))
    outcome, result = through(array, uncertainty="2")
    assert outcome.left_alone == [("[:, 1]", "uncertainties")]
    np.testing.assert_array_equal(result[:, 1], array[:, 1])


@pytest.mark.parametrize(
    "array",
    [
        1_700_000_000_000_000_000 + 1_000_003 * np.arange(400),
        -(2**60) + np.rint(1e6 * np.sin(np.arange(400) / 30)).astype("i8"),
        np.uint64(2**64 - 1) - np.arange(400, dtype="u8") ** 2,
        gaussian(400) > 0,
    ],
    ids=["stamps", "sine", "unsigned", "logic"],
)
def test_whole_numbers_without_noise_stay_exact(array):
    assert through(array)[1].tolist() == array.tolist()


def test_counts_beside_huge_time_stamps_are_denoised():
    stamps, counts = 2**60 + 1_000_003 * np.arange(400), np.rint(100 * wave()).astype("i8")
    result = through(np.column_stack((stamps, counts)))[1]
    assert result[:, 0].tolist() == stamps.tolist()
    assert left(result[:, 1], 500 * np.sin(np.arange(400) / 30), counts) < 0.2


@pytest.mark.parametrize("dtype", ["f8", "i2"])
def test_a_second_array_in_the_file_is_kept(dtype):
    first, second = (100 * wave()).astype(dtype), np.array(["a", "b"])
    outcome, output = treat(saved(first) + saved(second), ".npy")
    assert output == treat(saved(first), ".npy")[1] + saved(second)
    assert "follows the first array" in outcome.left_alone[0][0]


@pytest.mark.parametrize("order", "CF")
def test_an_array_too_large_to_hold_gives_the_same_bytes(order, monkeypatch):
    content = saved(np.column_stack((wave(), wave(seed=1))).copy(order))
    held = treat(content, ".npy")[1]
    monkeypatch.setattr("blockshrink.formats.grid.HELD_BYTES", 0)
    monkeypatch.setattr("blockshrink.formats.grid.MAPPED_BYTES", 1000)
    assert treat(content, ".npy")[1] == held != content


def test_a_logic_line_beside_a_measurement_is_left_alone():
    array = np.column_stack((wave(), 3.3 * (gaussian(400, 1) > 0)))
    outcome, result = through(array)
    assert outcome.left_alone == [("[:, 1]", "a flag")]
    np.testing.assert_array_equal(result[:, 1], array[:, 1])


def test_a_few_columns_are_read_as_a_table():
    steps, keys = np.divmod(np.arange(600), 2)
    values = np.column_stack((wave(300), 9 + wave(300, 1))).ravel()
    array = np.column_stack((steps / 10, keys, values, steps // 40 % 2))
    outcome, result = through(array)
    assert [reason for _, reason in outcome.left_alone] == ["an axis", "a key", "a flag"]
    np.testing.assert_array_equal(result[:, [0, 1, 3]], array[:, [0, 1, 3]])
    np.testing.assert_allclose(result[::2, 2], denoise(wave(300)).signal, atol=2e-3)


def test_a_matrix_too_long_to_hold_is_judged_by_its_start(monkeypatch):
    array = np.column_stack((np.arange(600) / 10, wave(600), np.arange(600) // 40 % 2))
    expected = through(array)
    monkeypatch.setattr("blockshrink.roles.stacks.MOST_HELD", 1000)
    outcome, result = through(array)
    assert outcome.left_alone == expected[0].left_alone and outcome.signals[0].axis.name == "[:, 0]"
    np.testing.assert_array_equal(result, expected[1])


@pytest.mark.parametrize("count", [3, 20])
def test_a_noisy_line_among_others_that_rise_is_no_axis(count):
    stack = np.arange(300) / 20 + np.random.default_rng(0).normal(0, 0.05, (count, 300))
    outcome, _ = through(stack)
    assert not outcome.left_alone and len(outcome.signals) == count
