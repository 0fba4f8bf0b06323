"""From files, tables and frames to clean ratings and a catalog."""
