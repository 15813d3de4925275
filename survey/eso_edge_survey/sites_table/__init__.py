"""Read `sites.csv`, and the deployment tables of other programs. `reading.py` is the way in."""
