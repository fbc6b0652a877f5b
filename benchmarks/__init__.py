"""Every feature beside its yardsticks: `python -m benchmarks --help`."""
