"""Choosing a model, and estimating how good that choice is. Nothing here logs or plots."""
