"""The data folder: a database of bouts and effort, with clips and verdicts beside it.

    card/       what a recorder writes
    archive/    what `replay` writes, and how it knows a recording again
    verdicts/   what reviewers write, and how that passes to the bouts of later replays
    study.py    the one reader of all three, which gives the rows of `records.py`

`schema.py` has the tables, and `tables.py` writes a study out for `detections`.
"""
