"""Fitting one model, and predicting with it."""
