"""A dataset: recordings, and the annotations that belong to each.

`evaluate`, `bench` and `train` all come in the same way: `options` has their shared command-line
options, `loading` reads the folder, and `calls` says which boxes are one species' calls. A model is then
judged on them by `counting`, for its bouts, and by `windows`, for its scores.
"""
