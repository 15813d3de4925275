"""Read the files that people type or save, and write results without losing anything."""
