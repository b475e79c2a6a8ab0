"""jaxreg beside its peers, in one run: `python -m benchmarks [--device gpu] [--quick]`."""
