"""The Spark session, what each platform allows, and the exchange of arrays between tasks."""
