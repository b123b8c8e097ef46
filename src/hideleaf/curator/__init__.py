"""Central differential privacy: a model or a synthetic table, made where the clear rows are.

`measurements` alone reads the rows, and hands out only noisy totals that it has charged for. The
rest is post-processing. docs/central-accounting.md gives the argument.
"""
