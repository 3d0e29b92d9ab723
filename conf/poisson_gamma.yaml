# @package poisson_gamma
model: conjugate  # or hierarchical, changepoint
file: null  # a CSV with a count column and an optional exposure; by default simulated counts
alpha: null  # the prior's shape: 1, or 0.1 for the hierarchical model
beta: 1.0  # the prior's rate
sampler: auto
chains: 4
burn_in: 1000
sweeps: 10000
