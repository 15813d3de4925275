"""Training again: learn from reviewed data folders, and compare the new model with the earlier one."""
