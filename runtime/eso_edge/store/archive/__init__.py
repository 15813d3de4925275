"""What `replay` keeps of an archive of recordings."""
