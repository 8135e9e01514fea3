"""The noise model, made of parts, and how each part is fitted. Start at `fit.py`."""
