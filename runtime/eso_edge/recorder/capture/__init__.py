"""From a microphone or a command to blocks of samples with their times.

opener.py    starts arecord (alsa.py) or the config's command
process.py   the running program, and the pipe that its audio waits in
source.py    keeps it running, and turns what happens into events. Start reading here
events.py    started, block and gap
timing.py    where samples lie in time, and whether their rate is right
"""
