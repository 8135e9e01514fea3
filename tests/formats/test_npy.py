import io

import numpy as np
import pytest
from support import treat, wave

from blockshrink import denoise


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
    expected = np.apply_along_axis(lambda lane: denoise(lane).signal, axis, array)
    np.testing.assert_array_equal(result, expected)


def test_another_axis_and_a_single_lane_can_be_chosen():
    array = np.array([wave(40, seed) for seed in range(50)])
    result = through(array, axis=-1, columns=("2",))[1]
    np.testing.assert_array_equal(result[1], denoise(array[1]).signal)
    np.testing.assert_array_equal(np.delete(result, 1, 0), np.delete(array, 1, 0))


def test_complex_parts_are_two_signals():
    result = through(wave() + 1j * wave(seed=1))[1]
    np.testing.assert_array_equal(
        result, denoise(wave()).signal + 1j * denoise(wave(seed=1)).signal
    )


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
