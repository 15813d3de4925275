"""A recorder's config file, and the schedule and models that it names."""
