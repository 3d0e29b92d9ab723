defaults:
  - schema
  - joint
  - poisson_gamma
  - coloring
  - sentences
  - custom
  - _self_
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

stage: all  # or joint, poisson_gamma, coloring, sentences, custom
seed: 0
resume: false
workers: 0  # split each stage's chains over this many Ray workers
ray_address: null  # a cluster to join; by default Ray starts locally

# The pipeline writes its own record, so that Hydra never touches a folder that holds a run.
hydra:
  job:
    name: pipeline
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${out}
    subdir: ${hydra.job.num}
  callbacks:
    sweep:
      _target_: pipeline.sweep.SweepCallback
  help:
    header: Sample from toy models and language models by MCMC, and tell whether the chains mixed.
    template: |
      ${hydra.help.header}

        python -m pipeline
        python -m pipeline stage=coloring coloring.graph=jean.col coloring.colors=40 out=my-run
        python -m pipeline stage=sentences 'sentences.template=The _ _ _ _ _ _.'
        python -m pipeline -m stage=sentences sentences.temperature=0.8,1.0,1.5 out=my-sweep
        python -m pipeline <the same overrides> out=my-run resume=true

      Presets, as in experiment=scan_order:
      $APP_CONFIG_GROUPS
      Keys and their defaults (docs/config.md explains each):
      $CONFIG
