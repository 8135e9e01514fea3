"""Many estimates of one evenly sampled signal, and their blend by estimated risk."""
