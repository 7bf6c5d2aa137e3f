dataset:
  name: file
  path: /tmp/kernelsweep-buxlw5o0/data/table.csv
  test_path: null
  id: null
  version: null
  target: null
  task: null
  positive: null
  groups: null
  stem: null
  weights: null
  time: null
  text: null
  molecules: null
  blocks: null
  confounds: null
  set: null
  labels: null
  test_labels: null
  drop: null
  keep: null
  categorical: null
  drop_classes: null
  missing: null
  not_missing: null
  ignore_case: null
  drop_totals: null
  separator: null
  decimal: null
  encoding: null
  header: null
  skip_rows: null
  sheet: null
  transpose: null
  folds: null
  row_id: null
  test_where: null
  test_overlap: null
learner:
  name: svm
  function: null
  params: null
  cell_size: null
kernel:
  name: rbf
  scale:
  - 0.5
  - 1
  sigma: null
  c: null
  degree: null
  offset: null
  gamma: null
  k: null
  decay: null
  h: null
  normalise: null
  columns: null
  base: null
  expression: null
  families: null
  function: null
  params: null
solver:
  name: smo
  tol: 0.001
  max_iter: null
  backend: null
prior:
  quantile: 0.5
  sample_size: 1000
search:
  C:
  - 1
  - 8
  epsilon: null
  metric: accuracy
  criterion: smooth
  race: true
cv:
  outer: 2
  inner: 2
  repeats: 1
  scheme: stratified
  group_duplicates: null
  independent: true
  share_folds: false
preprocess:
  scale: standard
  deconfound: none
  select: null
  pca: null
  relevance: false
  function: null
  as_given: null
model:
  class_weight: null
  probability: true
  threshold: null
  sensitivity: null
  specificity: null
  coverage: null
report:
  margin: 0.01
  permutations: 0
  importance: false
  blocks: false
  learning_curve: false
  by: null
preset: none
seed: 0
n_jobs: 2
memory_gb: 11.43
max_days: 14.0
cluster:
  scheduler: null
output_dir: outputs
tracking:
  uri: null
  experiment: null
  rows: false
default_grids:
  rbf:
    scale:
    - 0.125
    - 0.25
    - 0.5
    - 1
    - 2
    - 4
