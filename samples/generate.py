"""Write the sample tables that `blockshrink generate` cannot make, into the current folder."""

from pathlib import Path

import numpy as np

from blockshrink.study.signals import clean_signal


def save(name: str, header: str, columns: list[np.ndarray], formats: list[str]) -> None:
    np.savetxt(name, np.column_stack(columns), formats, ",", header=header, comments="")


def ecg(rng: np.random.Generator) -> None:
    """Ten seconds of a heartbeat, under noise and 50 Hz hum with a third harmonic."""
    time = np.arange(5000) / 500
    hum = 0.15 * np.sin(2 * np.pi * 50.02 * time) + 0.04 * np.sin(2 * np.pi * 150.06 * time + 1)
    lead = clean_signal("heartbeat", len(time), rng) / 60 + hum + rng.normal(0, 0.03, len(time))
    save("ecg.csv", "time (s),lead II (mV)", [time, lead], ["%.3f", "%.4f"])


def raman(rng: np.random.Generator) -> None:
    """Eight spectra of one substance that turns into another, with five cosmic rays."""
    shift = np.arange(400, 1600, 2.0)

    def bands(*centres: float) -> np.ndarray:
        return sum(1 / (1 + ((shift - centre) / 12) ** 2) for centre in centres)

    turned = np.linspace(0, 1, 8)[:, None]
    light = 200 + 300 * ((1 - turned) * bands(620, 1002, 1450) + turned * bands(785, 1002, 1310))
    counts = rng.poisson(light)
    counts[rng.integers(0, 8, 5), rng.integers(0, len(shift), 5)] += rng.integers(400, 2000, 5)
    names = ",".join(f"scan {number}" for number in range(1, 9))
    save("raman.csv", f"shift (1/cm),{names}", [shift, *counts], ["%d"] * 9)


def logger(rng: np.random.Generator) -> None:
    """Two days of three thermometers, a row for each reading."""
    rows = ["time,sensor,temperature (degC)"]
    for minute in range(0, 2 * 24 * 60, 10):
        stamp = np.datetime64("2024-05-01T00:00:00") + np.timedelta64(minute, "m")
        daily = -np.cos(2 * np.pi * (minute - 180) / (24 * 60))
        for sensor, mean, swing in (("cellar", 11, 0.5), ("hall", 19, 1.5), ("roof", 16, 7)):
            rows.append(f"{stamp},{sensor},{mean + swing * daily + rng.normal(0, 0.2):.2f}")
    Path("logger.csv").write_text("\n".join(rows) + "\n")


def pendulum(rng: np.random.Generator) -> None:
    """Ten seconds of a damped swing."""
    time = np.arange(1000) / 100
    position = 0.3 * np.exp(-time / 6) * np.cos(3 * time) + rng.normal(0, 0.01, len(time))
    save("pendulum.csv", "time (s),position (m)", [time, position], ["%.2f", "%.4f"])


if __name__ == "__main__":
    for make in (ecg, raman, logger, pendulum):
        make(np.random.default_rng(1))
