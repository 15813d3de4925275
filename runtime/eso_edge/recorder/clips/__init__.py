"""Keep audio as evidence: a clip of each bout, and background recordings.

cutter.py       holds the last seconds of audio, and cuts clips out of them
background.py   asks for a recording at set intervals
writing.py      one clip's file: written as it grows, and compressed when it is complete
folder.py       keeps clips within `budget_mb` and `keep_free_mb`
retention.py    which clips are deleted first
"""
