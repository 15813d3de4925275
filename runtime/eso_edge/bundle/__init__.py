"""Bundles: the folders that `train` and `export` write, and the runtime loads."""
