"""NPZ, MAT and HDF5: arrays are judged like columns, and all else survives."""

import io
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from support import gaussian, left, listing, report, run, treat, write

from blockshrink import denoise
from blockshrink.formats import archive

T = np.arange(500) / 50
TRUTH = 5 * np.sin(T)
VOLTS = TRUTH + 0.5 * gaussian(500)
MAT_73 = b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM"


def as_npz(arrays):
    np.savez_compressed(content := io.BytesIO(), **arrays)
    return content.getvalue()


def as_mat(arrays, **options):
    scipy.io.savemat(content := io.BytesIO(), arrays, **options)
    return content.getvalue()


def as_hdf5(arrays):
    with h5py.File(content := io.BytesIO(), "w") as file:
        file.update(arrays)
    return content.getvalue()


def as_mat_73(arrays):
    with h5py.File(content := io.BytesIO(), "w", userblock_size=512) as file:
        for name, values in arrays.items():
            file[name] = np.atleast_2d(values).T
            kind = file[name].dtype.name.replace("float64", "double").replace("float32", "single")
            file[name].attrs["MATLAB_class"] = np.bytes_(kind)
    return MAT_73 + content.getvalue()[len(MAT_73) :]


def loaded(content):
    """The arrays at the top of a file, as its own library reads them."""
    if content.startswith(b"PK"):
        return dict(np.load(io.BytesIO(content)))
    if content.startswith(b"MATLAB 5"):
        found = scipy.io.loadmat(io.BytesIO(content), spmatrix=False)
        return {name: each.squeeze() for name, each in found.items() if name[0] != "_"}
    with h5py.File(io.BytesIO(content)) as file:
        turn = np.transpose if content.startswith(MAT_73) else np.asarray
        return {name: turn(each[()]).squeeze() for name, each in file.items()}


KINDS = {
    "npz": as_npz,
    "mat": as_mat,
    "packed mat": lambda arrays: as_mat(arrays, do_compression=True, oned_as="column"),
    "mat 7.3": as_mat_73,
    "hdf5": as_hdf5,
}


@pytest.fixture(params=KINDS.values(), ids=KINDS)
def saved(request):
    return request.param


def through(content, **reading):
    outcome, output = treat(content, ".bin", **reading)
    assert not outcome.error
    return output


def command(content, *options):
    return loaded(run("denoise", *options, stdin=content).stdout)


def test_only_the_measurement_changes(saved):
    arrays = {
        "volts": VOLTS.astype("f4"),
        "t": T,
        "gain": np.float64(2.5),
        "limits": np.array([0.3, 9.1, 4.4]),
        "flag": (T > 4).astype("u1"),
        "spike_times": np.sort(np.random.default_rng(0).uniform(0, 10, 80)),
        "picture": gaussian((40, 50)),
    }
    output = loaded(through(saved(arrays)))
    assert {k: v.dtype for k, v in output.items()} == {k: v.dtype for k, v in arrays.items()}
    expected = denoise(arrays.pop("volts"), times=T).signal
    np.testing.assert_allclose(output["volts"], expected, atol=1e-3)
    assert all(np.array_equal(output[name], each) for name, each in arrays.items())


def test_a_second_run_gives_the_same_bytes_and_no_strength_the_same_numbers(saved):
    content = saved({"t": T, "volts": VOLTS})
    assert through(content) == through(content)
    assert np.array_equal(loaded(through(content, strength=0))["volts"], VOLTS)


@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_a_matrix_runs_along_the_axis_beside_it(saved, turn):
    noisy = TRUTH + 0.5 * gaussian((30, 500))
    output = command(saved({"sweeps": turn(noisy), "time": T}), "--derivative", 1)
    assert np.std(turn(output["sweeps"]) - 5 * np.cos(T)) < 0.4
    assert np.array_equal(output["time"], T)


def test_a_picture_with_two_axes_stays(saved):
    arrays = {
        "wavelength": np.arange(60.0),
        "frequency": np.arange(80.0),
        "image": gaussian((60, 80)),
    }
    arrays["image"] += 5 * np.sin(arrays["frequency"] / 9)
    assert np.array_equal(loaded(through(saved(arrays)))["image"], arrays["image"])


def test_a_setting_gives_the_rate(saved):
    output = command(saved({"ecg": VOLTS, "Fs": np.float64(50)}), "--derivative", 1)
    assert np.std(output["ecg"] - 5 * np.cos(T)) < 0.4 and output["Fs"] == 50


def test_options_take_the_names_of_arrays(saved):
    places = np.sort(np.random.default_rng(0).uniform(0, 10, 500))
    a, b = np.sin(places) + 0.01 * gaussian((2, 500))
    content = saved({"a": a, "b": b, "where": places, "t": T})
    output = command(content, "--column", "B", "--times", "where", "--derivative", 1)
    assert np.std(output["b"] - np.cos(places)) < 0.03 and np.array_equal(output["a"], a)
    refusal = run("denoise", "-c", "c", "-o", "out", stdin=content, status=1).stderr
    assert "no array of numbers is called 'c'" in refusal and listing() == []


def test_whole_numbers_stay_whole_but_not_in_a_residual_or_errors(saved):
    counts = np.rint(100 * VOLTS).astype("i2")
    write("in.bin", saved({"t": T, "adc": counts}))
    done = run("denoise", "in.bin", "-o", "out.bin", "--residual", "r.bin", "--errors", "e.bin")
    clean, rest, errors = (loaded(Path(f"{n}.bin").read_bytes()) for n in ("out", "r", "e"))
    assert clean["adc"].dtype == "i2" and left(clean["adc"], 100 * TRUTH, counts) < 0.1
    assert "rounded" in done.stderr and np.abs(clean["adc"] + rest["adc"] - counts).max() <= 0.5
    assert errors["adc"].dtype == float and 2 < errors["adc"].mean() < 15
    assert np.array_equal(rest["t"], T)


def test_they_convert_to_a_table(saved):
    write("in.bin", saved({"volts": VOLTS, "t": T}))
    run("denoise", "in.bin", "-o", "out.csv")
    table = np.genfromtxt("out.csv", delimiter=",", names=True)
    assert np.allclose(table["t"], T) and left(table["volts"], TRUTH, VOLTS) < 0.1


@pytest.mark.parametrize("kept", [0.3, 0.6, 0.95])
def test_a_file_that_is_cut_short_is_refused(saved, kept):
    content = saved({"t": T, "volts": VOLTS})
    assert "damaged" in treat(content[: int(kept * len(content))], ".bin")[0].error


def test_the_unpacked_size_has_a_limit(saved, monkeypatch):
    monkeypatch.setattr(archive, "MAX_UNPACKED", 50_000)
    assert "which is the limit" in treat(saved({"v": np.zeros(10_000)}), ".bin")[0].error


def test_what_cannot_be_done_is_refused(saved):
    assert "no array of 16" in treat(saved({"gain": np.arange(3.0)}), ".bin")[0].error
    assert "--append" in treat(saved({"v": VOLTS}), ".bin", append=True)[0].error


class Telltale:
    def __reduce__(self):
        return Path("unpickled").touch, ()


def test_an_npz_keeps_its_other_members_and_unpickles_nothing():
    records = np.rec.fromarrays((T, VOLTS, ["ok"] * 500), names="time,volts,note")
    arrays = {"log": records, "object": np.array([Telltale()]), "iq": VOLTS + 1j * VOLTS[::-1]}
    before = zipfile.ZipFile(io.BytesIO(as_npz(arrays)))
    after = zipfile.ZipFile(io.BytesIO(through(as_npz(arrays))))
    assert after.read("object.npy") == before.read("object.npy") and "unpickled" not in listing()
    assert [(m.filename, m.compress_type) for m in after.infolist()] == [
        (m.filename, m.compress_type) for m in before.infolist()
    ]
    log, iq = (np.load(after.open(name)) for name in ("log.npy", "iq.npy"))
    assert log.dtype == records.dtype and np.array_equal(log["time"], T)
    assert max(left(each, TRUTH, VOLTS) for each in (log["volts"], iq.real, iq.imag[::-1])) < 0.1


@pytest.mark.parametrize("packed", [False, True])
def test_a_mat_file_keeps_its_structs_cells_and_all_in_them(packed):
    cells = np.empty(2, object)
    cells[:] = VOLTS, "note"
    arrays = {
        "run": {"t": T, "probe": {"volts": VOLTS, "name": "µ-probe"}, "valid": T > 3},
        "cells": cells,
        "links": scipy.sparse.eye(40, format="csc"),
    }
    outcome, output = treat(as_mat(arrays, do_compression=packed), ".mat")
    assert [each.name for each in outcome.signals] == ["run.probe.volts", "cells{1}"]
    found = scipy.io.loadmat(
        io.BytesIO(output), simplify_cells=True, mat_dtype=True, spmatrix=False
    )
    assert left(found["run"]["probe"]["volts"], TRUTH, VOLTS) < 0.1
    assert left(found["cells"][0], TRUTH, VOLTS) < 0.1 and found["cells"][1] == "note"
    assert found["run"]["probe"]["name"] == "µ-probe" and found["run"]["valid"].dtype == bool
    assert (found["links"] != arrays["links"]).nnz == 0 and output[128] == 14 + packed


def test_doubles_that_matlab_stored_as_bytes_stay_doubles():
    content = bytearray(as_mat({"y": np.rint(100 + 10 * VOLTS).astype("u1")}))
    content[144] = 6  # the class; the numbers remain bytes
    found = scipy.io.loadmat(io.BytesIO(through(bytes(content))), mat_dtype=True)["y"]
    assert found.dtype == float and np.std(found - 100 - 10 * TRUTH) < 1.5 and (found % 1).any()


def test_the_cells_of_mat_73_are_followed():
    write("in.mat", as_mat_73({"t": T}))
    with h5py.File("in.mat", "r+") as file:
        sweep = file.create_dataset("#refs#/a", data=VOLTS[None])
        file["sweeps"] = np.array([[sweep.ref]], h5py.ref_dtype)
        file["sweeps"].attrs["MATLAB_class"] = np.bytes_("cell")
    run("denoise", "in.mat", "-o", "out.mat", "--report", "report.jsonl")
    with h5py.File("out.mat") as file:
        assert left(file[file["sweeps"][0, 0]][0], TRUTH, VOLTS) < 0.1
    assert report()[0]["name"] == "sweeps{1}" and Path("out.mat").read_bytes().startswith(MAT_73)


@pytest.mark.parametrize("order", [0, 1])
def test_hdf5_keeps_attributes_filters_and_packing(order):
    stored = np.where(T == 2, -32768, np.rint((VOLTS - 1) / 0.01)).astype("i2")
    with h5py.File("in.h5", "w") as file:
        file.attrs["operator"] = "=A1"
        file.create_dataset("run/seconds", data=T).make_scale()
        file["run/seconds"].attrs["units"] = "s"
        volts = file.create_dataset("run/a/v", data=stored, compression=7, chunks=(64,))
        volts.dims[0].attach_scale(file["run/seconds"])
        volts.attrs.update(scale_factor=0.01, add_offset=1.0, _FillValue=stored.min(), units="V")
        file["run/b/v"] = VOLTS
    run("denoise", "in.h5", "-o", "out.h5", "-c", "/run/a/v", "--derivative", order)
    with h5py.File("out.h5") as file:
        volts = file["run/a/v"]
        assert (volts.compression_opts, volts.chunks, file.attrs["operator"]) == (7, (64,), "=A1")
        assert volts.dims[0][0].name == "/run/seconds" and np.array_equal(file["run/b/v"], VOLTS)
        if order:
            assert np.nanstd(volts[()] - 5 * np.cos(T)) < 0.4 and np.isnan(volts[100])
            assert "scale_factor" not in volts.attrs and volts.attrs["units"] == b"V/s"
        else:
            assert volts.dtype == "i2" and volts[100] == -32768
            assert left(*(each[T != 2] for each in (volts[()] / 100 + 1, TRUTH, VOLTS))) < 0.1


def test_no_link_to_another_file_is_followed():
    other, raw = write("other.h5", as_hdf5({"v": VOLTS})), write("raw.bin", VOLTS.tobytes())
    before = other.read_bytes(), raw.read_bytes()
    layout = h5py.VirtualLayout((500,), float)
    layout[:] = h5py.VirtualSource(other.resolve(), "v", (500,))
    with h5py.File("in.h5", "w") as file:
        file["own"], file["link"] = VOLTS, h5py.ExternalLink(other.resolve(), "v")
        file.create_virtual_dataset("virtual", layout)
        file.create_dataset("outside", (500,), float, external=[(raw.resolve(), 0, 4000)])
    done = run("denoise", "in.h5", "-o", "out.h5", "--report", "report.jsonl")
    assert [line["name"] for line in report()] == ["own"] and "another file" in done.stderr
    assert (other.read_bytes(), raw.read_bytes()) == before
    with h5py.File("out.h5") as file:
        assert isinstance(file.get("link", getlink=True), h5py.ExternalLink)


def test_without_h5py_the_error_says_how_to_get_it(monkeypatch):
    contents = as_hdf5({"v": VOLTS}), as_mat_73({"v": VOLTS}), as_mat({"v": VOLTS})
    monkeypatch.setitem(sys.modules, "h5py", None)
    errors = [treat(each, ".bin")[0].error or "" for each in contents]
    assert ["pip install h5py" in each for each in errors] == [True, True, False]


def is_slope(values, pace=1):
    return np.std(pace * values - 5 * np.cos(T)) < 0.4


def test_each_signal_gets_its_own_axis(saved):
    arrays = {"t1": T, "t2": 10 * T, "v1": VOLTS, "v2": VOLTS}
    output = command(saved(arrays), "--derivative", 1)
    assert is_slope(output["v1"]) and is_slope(output["v2"], 10)
    assert np.array_equal(output["t2"], 10 * T)
    trials = {"v": np.tile(VOLTS, (3, 1)), "time": np.outer([1, 2, 5], T)}
    for options in ((), ("--times", "time")):
        output = command(saved(trials), "--derivative", 1, *options)
        assert all(map(is_slope, output["v"], (1, 2, 5)))
        assert np.array_equal(output["time"], trials["time"])


def test_a_groups_own_rate_outranks_an_axis_outside_it():
    write("in.h5", as_hdf5({"t": T, "a/v": VOLTS, "b/v": VOLTS, "b/fs": 5.0}))
    run("denoise", "in.h5", "-o", "out.h5", "--derivative", 1)
    with h5py.File("out.h5") as file:
        assert is_slope(file["a/v"][()]) and is_slope(file["b/v"][()], 10)


def test_a_derivative_keeps_lists_of_settings_and_errors_hold_no_readings(saved):
    arrays = {"t": T, "v": VOLTS, "taps": np.hanning(33), "others": np.tile(VOLTS, (3, 1))}
    assert np.array_equal(command(saved(arrays), "--derivative", 1)["taps"], arrays["taps"])
    run("denoise", "-c", "v", "--errors", "errors.bin", stdin=saved(arrays))
    assert np.isnan(loaded(Path("errors.bin").read_bytes())["others"]).all()


def test_the_exact_name_wins_over_another_letter_case():
    output = command(as_npz({"t": T, "V": VOLTS, "v": VOLTS}), "-c", "V", "--times", "t")
    assert np.array_equal(output["v"], VOLTS) and left(output["V"], TRUTH, VOLTS) < 0.1


def test_every_link_to_a_dataset_leads_to_the_result():
    with h5py.File("in.h5", "w") as file:
        file["detector/counts"] = np.rint(100 * VOLTS).astype("i4")
        file["plot/counts"], file["plot/mono"] = file["detector/counts"], T + 1e-4 * gaussian(500)
        file["plot"].attrs.update(NX_class="NXdata", axes="mono")
        file["latest"], file["plot/loop"] = h5py.SoftLink("/detector/counts"), file["plot"]
    for options in ((), ("-c", "latest")):
        run("denoise", "in.h5", "-o", "out.h5", "--derivative", 1, *options)
        with h5py.File("out.h5") as file, h5py.File("in.h5") as old:
            assert file["detector/counts"] == file["plot/counts"]
            assert is_slope(file["latest"][()], 0.01)
            assert np.array_equal(file["plot/mono"], old["plot/mono"])


def test_netcdf_keeps_its_coordinates_and_its_gaps():
    with h5py.File("in.nc", "w") as file:
        file["time"], file["lat"] = T, 50 + np.cos(T) + 0.1 * gaussian(500, 1)
        stored = np.where(T == 2, -32767, np.rint(VOLTS * 100)).astype("i2")
        file.create_dataset("counts", data=stored, fillvalue=-32767).attrs["coordinates"] = "lat"
        file.create_dataset("v", data=VOLTS + 9, scaleoffset=2).attrs["valid_range"] = [0.0, 45.0]
    run("denoise", "in.nc", "-o", "out.nc", "--derivative", 1)
    with h5py.File("out.nc") as file, h5py.File("in.nc") as old:
        assert np.array_equal(file["lat"], old["lat"]) and np.isnan(file["counts"][100])
        assert is_slope(file["v"][()]) and not file["v"].attrs and not file["v"].scaleoffset


def test_records_with_text_keep_their_identifiers():
    fields = [("id", "i8"), ("time", "f8"), ("adc", "i2"), ("note", h5py.string_dtype())]
    rows = zip(2**60 + np.arange(500), T, np.rint(100 * VOLTS), ["ok"] * 500, strict=True)
    log = command(as_hdf5({"log": np.array([*rows], fields)}), "--derivative", 1)["log"]
    assert is_slope(log["adc"], 0.01) and log["id"][1] == 2**60 + 1 and log["note"][0] == b"ok"


def test_the_layouts_of_octave_and_pandas_are_understood():
    spread = 0.5 + 0.01 * gaussian(500, 1)
    variables = {"t": T, "v": VOLTS, "v_err": spread, "text": np.int8(100 + 3 * VOLTS)}
    with h5py.File("in.h5", "w") as file:
        for name, values in variables.items():
            file[f"{name}/value"] = values
            file[f"{name}/type"] = np.bytes_("string" if name == "text" else "matrix")
            file[name].attrs["OCTAVE_NEW_FORMAT"] = 1
        frame = file.create_group("df")
        frame.attrs["pandas_type"] = np.bytes_("frame")
        frame.update(axis1=np.arange(500) * 20_000_000, block0_items=np.array(["y", "y_err"], "S"))
        frame["axis1"].attrs["kind"] = np.bytes_("datetime64[ns]")
        frame["block0_values"] = np.column_stack((VOLTS, spread))
    run("denoise", "in.h5", "-o", "out.h5", "--derivative", 1, "--report", "report.jsonl")
    assert {line["name"] for line in report()} == {"v", "df/y"}
    with h5py.File("out.h5") as file:
        assert is_slope(file["v/value"][()]) and is_slope(file["df/block0_values"][:, 0])
        assert np.array_equal(file["text/value"], variables["text"])


def test_a_large_stack_does_not_keep_a_signal_from_being_read(monkeypatch):
    monkeypatch.setattr(archive, "MAX_UNPACKED", 50_000)
    output = loaded(through(as_hdf5({"v": VOLTS, "frames": np.zeros((30, 30, 30))})))
    assert left(output["v"], TRUTH, VOLTS) < 0.1
