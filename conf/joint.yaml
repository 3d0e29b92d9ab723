# @package joint
file: null  # CSV, BIF or UAI; or a built-in table: weather (the default), islands, ridge
evidence: null  # as {xray:yes}
sampler: auto
chains: 8
burn_in: 1000
sweeps: 10000
