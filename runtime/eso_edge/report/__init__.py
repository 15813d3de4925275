"""What every HTML report shares: the page, its figures and its tables."""
