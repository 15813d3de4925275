"""The data folder: a database of bouts, effort, footprint and unsent messages, and a folder of clips.

`schema` and `rows` say what is stored. `writer` writes it, and `reader` reads one folder.
`folders` finds data folders, `merge` joins several, and `export` writes them out as tables.
The `archive_` modules keep what `replay` found. `study` reads cards and archives alike, as `records`.
"""
