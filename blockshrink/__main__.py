"""The `blockshrink` command."""

import gc
import os


def main() -> None:
    # The work is already spread over the cores, and these must be set before NumPy loads.
    for library in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[library] = "1"
    gc.disable()  # importing creates many objects and no garbage
    from blockshrink.cli import run

    gc.freeze()
    gc.enable()
    run()


if __name__ == "__main__":
    main()
