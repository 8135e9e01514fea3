"""The account of what was done to a channel: sums over its chunks, figures and remarks."""
