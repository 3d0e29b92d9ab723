# @package _global_
# Why does Gibbs keep its target, and when is that not enough?
stage: joint
joint:
  steps: 12
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      joint.file: weather,ridge,islands
      joint.sampler: gibbs,auto
