# @package _global_
# Does the scan change the law of sentence Gibbs? See the law_distances table.
stage: sentences
sentences:
  template: "Then _ _ _."
  lexicon: [she, he, said, saw, it]
  exact_analysis: true
  sweeps: 200
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      sentences.scan: systematic,random,permutation
