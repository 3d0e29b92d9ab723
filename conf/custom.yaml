# @package custom
file: null  # a Python file of yours; see docs/extending.md
sampler: auto
chains: 4
burn_in: 500
sweeps: 2000
