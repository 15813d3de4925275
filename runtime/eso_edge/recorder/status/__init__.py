"""Whether a recorder works: the daemon's own state, and the diagnosis of it."""
