# The keys and their defaults are declared in pipeline/config.py, which is the schema here.
defaults:
  - schema
  - _self_
  - kernel: rbf # before the learner and the data set, which may choose another
  - learner: svm
  - dataset: breast_cancer
  - solver: smo
  - preset: none
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

hydra:
  # A sweep makes its own folders, so Hydra is to make none.
  run:
    dir: .
  sweep:
    dir: .
    subdir: .
  output_subdir: null
  job:
    chdir: false
