defaults:
  - override /kernel@_global_.kernel: auto

name: ensemble
