# @package _global_
# How do Gibbs and Metropolis coloring compare as the colors run out?
stage: coloring
coloring:
  graph: mycielski:5
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      coloring.colors: 5,6,7,9,12
      coloring.sampler: gibbs,mh
