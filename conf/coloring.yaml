# @package coloring
graph: grid:2x3  # a DIMACS or edge-list file, or a generator
colors: null  # by default degeneracy + 2, from which single-site moves are irreducible
drop_self_loops: false
sampler: auto
chains: 8
burn_in: 1000
sweeps: 10000
