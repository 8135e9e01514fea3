import os

import pytest

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the tests already run on every core


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
