"""Clean rows to compact arrays, one slice of the users at a time."""
