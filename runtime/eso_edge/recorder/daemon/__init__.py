"""The `listen` process: its main loop, and what it records."""
