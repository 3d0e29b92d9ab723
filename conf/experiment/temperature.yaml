# @package _global_
# How does temperature change the mixing of sentences?
stage: sentences
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      sentences.temperature: 0.7,1.0,1.3
