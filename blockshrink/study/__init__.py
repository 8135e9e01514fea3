"""Test signals, the paper's simulation study, its theorems in numbers, and method comparisons."""
