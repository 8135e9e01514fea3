"""Cut a long signal into spans that are worked on one at a time."""

from collections.abc import Iterator, Sequence
from itertools import pairwise


def blocks(segments: Sequence[range], *, size: int, margin: int) -> Iterator[tuple[range, range]]:
    """Cut each segment evenly into blocks of at most `size`; yield each, and it with margins."""
    for segment in segments:
        count = max(-(-len(segment) // size), 1)
        ends = (segment.start + len(segment) * number // count for number in range(count + 1))
        for start, stop in pairwise(ends):
            yield range(start, stop), overlap(range(start - margin, stop + margin), segment)


def overlap(*spans: range) -> range:
    return range(max(span.start for span in spans), min(span.stop for span in spans))


def spread_over(spans: Sequence[range], count: int) -> list[range]:
    """At most `count` of the `spans`, evenly spaced among them."""
    count = min(count, len(spans))
    return [spans[(2 * number + 1) * len(spans) // (2 * count)] for number in range(count)]
