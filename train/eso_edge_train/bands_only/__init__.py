"""Tune the ESO CNN to its genes' own range, so that no other band need be computed."""
