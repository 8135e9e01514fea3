"""Mains hum. `sections` runs it all: `search` sees the lines by a `clock`, `frames` measures them,
`fit` follows them, and `model` subtracts them.
"""
