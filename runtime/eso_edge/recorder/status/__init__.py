"""Whether a recorder works: the daemon's own state, the verdict on it, and `doctor`."""
