"""Speed, memory and quality, measured beside other libraries. docs/benchmarks.md has the results."""
