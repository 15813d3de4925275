"""`report.html`: the bands, the search, the validation figures, and the mistakes with their sound."""
