"""Spikes in measurements. `repair` runs it all: `search` says which samples they are, mostly by
`peeling` off `narrow_runs`, and `bridging` and `heavy_tails` say what belongs there.
"""
