"""What any program needs, whatever it computes. Nothing here knows of studies."""
