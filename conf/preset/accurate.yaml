# @package _global_
# An ensemble of kernel machines.
defaults:
  - override /learner: ensemble

preset: accurate
