"""The stage that every default estimate passes, so that no data end worse than they came.

1. No sample, and no sum over a stretch, moves further than noise could have moved it (`bounds`,
   `stretches`), and what happens only once is put back (`events`).
2. What is removed looks like the noise that was claimed (`doubt`).
3. Scatter is called noise only on evidence (`doubt`).
4. Exact facts survive: natural limits, values that pile up at one, and a direction (`bounds`).

The fifth promise, that what is not known is not written as a number, is kept where errors are
computed and where files are written.
"""

from blockshrink.estimator.promises.bounds import with_its_direction, within_bounds
from blockshrink.estimator.promises.doubt import Verdict, judge
from blockshrink.estimator.promises.stretches import restore_stretches

__all__ = ["Verdict", "judge", "restore_stretches", "with_its_direction", "within_bounds"]
