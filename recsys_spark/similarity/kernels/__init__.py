"""The compiled inner loops. They see arrays and numbers, and neither Spark nor settings."""
