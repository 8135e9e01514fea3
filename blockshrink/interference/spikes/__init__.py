"""Spikes in measurements. `repair` runs it all, a block at a time.

`search` gathers suspects from `peeling` (which chooses among `narrow_runs`, sparing `families` of
real peaks), `stray_level` and `wide_spikes`. `evidence` decides whether to believe them at all.
`bridging` fills the gaps that they leave, and `heavy_tails` tames the outliers too small to list.
"""
