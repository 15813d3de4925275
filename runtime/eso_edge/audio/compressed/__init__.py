"""The decoders of all formats but plain WAV. They load libsndfile, which a run on WAV files is spared.

choice.py       picks one by the file's first bytes
libsndfile.py   decodes, and goes on after damage; flac.py, mp3.py and ogg.py add true lengths and times
"""
