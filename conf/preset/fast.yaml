# @package _global_
# One repeat. A study races anyway, but the search estimators do so only when asked.
preset: fast
search:
  race: true
cv:
  repeats: 1
