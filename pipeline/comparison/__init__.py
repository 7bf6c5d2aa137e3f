"""Statistics that compare finished studies, from their outer predictions alone."""
