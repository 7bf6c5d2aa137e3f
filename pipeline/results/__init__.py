"""The run folder: the record of a study, of which MLflow and the terminal are views."""
