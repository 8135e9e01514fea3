"""Mains hum. `sections` runs it all, a section at a time.

`clock` tells when the samples were taken, and `search` finds the lines in their spectrum. `frames`
measures each harmonic through the tables of `harmonics`, and `jumps` finds where to split a
section. `fit` draws `slow_curves` through the measurements, and `model` joins the sections' waves.
"""
