"""The `blockshrink` command."""

import gc
import os
import sys


def main() -> None:
    # The work is already spread over the cores, and these must be set before NumPy loads.
    for library in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[library] = "1"
    gc.disable()  # importing creates many objects and no garbage
    from blockshrink.cli import build, run

    app = build(sys.argv[1:])
    gc.freeze()
    gc.enable()
    run(app)


if __name__ == "__main__":
    main()
