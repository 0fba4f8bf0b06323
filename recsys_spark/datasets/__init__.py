"""MovieLens downloads, the built-in sample, and zips."""
