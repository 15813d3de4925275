"""Pictures of what a detector hears. They need the `plot` extra."""
