# @package _global_
# How far are Gibbs and MH from exact draws? Add sentences.corpus=FILE to compare with real text too.
stage: sentences
sentences:
  reference_draws: 200
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      sentences.sampler: gibbs,mh_pll,mh_causal
