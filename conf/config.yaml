defaults:
  - schema
  - _self_
  - learner: svm
  - kernel: rbf # before the data set, which may choose another
  - dataset: breast_cancer
  - solver: smo
  - preset: none
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

prior:
  quantile: 0.5
  sample_size: 1000
search:
  C: [0.125, 0.5, 2, 8, 32, 128, 512]
  epsilon: null # for regression, in standard deviations of the target
  metric: accuracy # with a rare class, roc_auc or balanced_accuracy; for regression, rmse
  criterion: metric # what ranks the candidates; smooth is less noisy
  race: false # drop hopeless candidates after each inner fold
cv:
  outer: 5
  inner: 5
  repeats: 1
  scheme: null # stratified, or time if dataset.time is set
  group_duplicates: null # true if the data has copies of rows
  independent: false # true: do not look for subjects, copies or an order in time
  share_folds: false # the inner folds are the other outer folds
preprocess:
  as_given: null # true if your own estimator or transformer picks or encodes columns
  scale: standard
  select: null # how many features to keep
  pca: null # how many components to keep
  relevance: false
  function: null # module.function, which returns a scikit-learn transformer
model:
  class_weight: null # with a rare class, balanced where the metric gains by it
  probability: false
  threshold: null # for two classes: a probability, or youden
  sensitivity: null # or the level that the threshold is to reach
  specificity: null
report:
  margin: 0.01 # for rmse and mae, 1% of the target's standard deviation
  permutations: 0
  importance: false
  learning_curve: false
  by: null # a column whose values are scored separately
seed: 0
n_jobs: null # the cores available
memory_gb: null # half of the memory available
max_days: 14 # a study that is expected to take longer is refused
cluster:
  scheduler: null # a Dask scheduler's address
output_dir: outputs
tracking:
  uri: null # MLFLOW_TRACKING_URI, else SQLite in output_dir
  experiment: null # the dataset's name
  rows: false # whether a remote store gets rows, ids and models too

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
