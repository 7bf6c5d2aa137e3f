"""Rows and labels: where they come from, and how they are prepared for a kernel."""
