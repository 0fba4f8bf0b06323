"""A file for each similarity measure. `registry.MEASURES` lists them."""
