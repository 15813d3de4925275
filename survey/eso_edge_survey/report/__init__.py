"""The survey's self-contained report.html."""
