"""`eso-edge doctor`: check a recorder before leaving it, or plan a deployment.

checks.py      the model, disk, clock, schedule and receivers
listening.py   a trial recording, through the daemon's own source
plan.py        hours, card space and energy; history.py and power.py find its inputs
"""
