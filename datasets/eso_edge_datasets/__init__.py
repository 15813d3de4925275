"""A dataset: recordings, and the annotations that belong to each.

`evaluate`, `bench` and `train` all come in the same way: `options` has their shared command-line
options, `loading` reads the folder, and `calls` picks one species' boxes.
"""
