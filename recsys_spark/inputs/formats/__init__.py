"""A reader for each file format. `registry.FORMATS` lists them."""
