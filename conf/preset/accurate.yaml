# @package _global_
# An ensemble of kernel machines. A study races anyway, but the search estimators do so only when asked.
defaults:
  - override /learner: ensemble

preset: accurate
search:
  race: true
