"""Where a study's tasks run: on threads here, or on a Dask cluster."""
