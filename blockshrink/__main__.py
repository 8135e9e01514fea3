"""The `blockshrink` command."""

import gc
import os
import sys

OBJECTS_PER_COLLECTION = 50_000
"""More than the modules that are imported on demand create."""


def main() -> None:
    # The work is already spread over the cores, and these must be set before NumPy loads.
    for library in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[library] = "1"
    # Importing creates many objects and no garbage, so the collector is kept away from them.
    gc.disable()
    from blockshrink.cli import build, run

    app = build(sys.argv[1:])
    gc.freeze()
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    gc.enable()
    try:
        run(app)
    finally:
        gc.freeze()  # which spares a last collection at exit


if __name__ == "__main__":
    main()
