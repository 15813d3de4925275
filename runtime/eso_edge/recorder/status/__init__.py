"""Whether a recorder works: what `status` and `doctor` find out."""
