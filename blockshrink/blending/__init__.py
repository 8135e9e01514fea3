"""Many estimates of one evenly sampled signal, and their blend by estimated risk.

`choice` names what the user can ask for, and `methods` turns that into `candidates`. These run on
`batches` of signals, `aggregation` mixes them, and `selection` thins them out for a long signal.
"""
