"""The data folder: its database of bouts, effort, footprint and unsent messages, and its clips."""
