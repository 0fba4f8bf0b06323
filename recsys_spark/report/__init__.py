"""The report: figures of the ratings and of a model, their charts, and one HTML file that holds both."""
