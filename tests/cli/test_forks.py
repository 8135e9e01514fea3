"""The copies that share the work on one file. Each test has a process of its own to fork."""

import subprocess
import sys
import textwrap

import numpy as np
import pytest
from support import pair, run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
START = """
import os, signal, time
from blockshrink.cli.forks import forked_map
from blockshrink.errors import DataError

def has_children():
    try:
        return bool(os.waitpid(-1, os.WNOHANG))
    except ChildProcessError:
        return False
"""


def output_of(program):
    """It is whole only once every copy has ended, since they inherit the pipe."""
    command = [sys.executable, "-c", START + textwrap.dedent(program)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert not done.stderr
    return done.stdout.strip()


def test_outcomes_come_in_order_from_no_more_copies_than_there_are_items():
    program = """
        forks = []
        os.register_at_fork(before=lambda: forks.append(1))
        found = [*forked_map(lambda item: (-item, os.getpid()), [1, 2, 3], 32)]
        print([each for each, _ in found], len({pid for _, pid in found} - {os.getpid()}))
        print(len(forks), [*forked_map(abs, range(-7, 0), 2)], has_children())
    """
    assert output_of(program) == "[-1, -2, -3] 3\n3 [7, 6, 5, 4, 3, 2, 1] False"


def test_known_objects_come_back_as_themselves():
    program = """
        known = [lambda: 0, []]
        found = forked_map(lambda _: (*known,), "ab", 2, known)
        print([function is known[0] and empty is known[1] for function, empty in found])
    """
    assert output_of(program) == "[True, True]"


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("raise DataError('too large')", "too large"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "a worker was killed"),
    ],
)
def test_a_failure_is_raised_and_ends_the_other_copies(failure, message):
    program = f"""
        def work(item):
            time.sleep(1000 * item)
            {failure}

        try:
            [*forked_map(work, [0, 1], 2)]
        except DataError as error:
            print(has_children(), error)
    """
    assert output_of(program).startswith(f"False {message}")


def test_copies_end_when_the_command_is_killed():
    program = """
        for outcome in forked_map(bytes, [2**22] * 9, 3):
            print(len(outcome), flush=True)
            os.kill(os.getpid(), signal.SIGKILL)
    """
    assert output_of(program) == str(2**22)


@pytest.mark.parametrize("shape", [(300, 100), (3, 80_000)])
def test_signals_with_hum_and_spikes_do_not_depend_on_who_fitted_them(shape):
    rows = np.array([pair("drift", shape[1], seed=seed)[1] for seed in range(shape[0])])
    rows += rows.std() * np.sin(2 * np.pi * 50 * np.arange(shape[1]) / 1000)
    rows[:, 40] += 30 * rows.std()
    np.save("in.npy", rows)
    options = ("denoise", "in.npy", "--axis", 1, "--rate", 1000, "--remove", "spikes")
    one, two = (run(*options, "-j", jobs) for jobs in (1, 2))
    assert (one.stdout, one.stderr) == (two.stdout, two.stderr) and "spike" in one.stderr
