"""Our speed beside peers, and the calibration of the verdict. See docs/benchmarks.md."""
