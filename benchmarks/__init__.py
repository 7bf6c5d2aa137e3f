"""Speed and memory, measured against scikit-learn in the same run: `python -m benchmarks --help`."""
