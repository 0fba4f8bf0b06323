"""A stored table as a file, in PostgreSQL or in Redis."""
