# @package _global_
# Fewer fits: outer folds share theirs, and hopeless candidates are dropped early.
preset: fast
search:
  race: true
cv:
  share_folds: true
