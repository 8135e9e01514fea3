"""Many estimates of one evenly sampled signal, and their blend by estimated risk.

`methods` turns the user's choice into `candidates` and runs them, and `aggregation` mixes them.
"""
