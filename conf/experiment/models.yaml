# @package _global_
# Which masked models give varied sentences, and which collapse?
stage: sentences
sentences:
  sweeps: 280
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      sentences.model: google-bert/bert-base-cased,FacebookAI/roberta-base,answerdotai/ModernBERT-base
