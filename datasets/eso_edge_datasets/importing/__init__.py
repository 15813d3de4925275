"""`eso-edge import`: put another detector's tables into a data folder, as a replay would its own bouts.

command     the options
rows        read the tables, and keep their rows on disk until each recording asks for its own
species     which rows are wanted, and their labels
listening   read a recording once, for its length and its dead audio
run         pair the two, join rows into bouts, and write them through `writer`
"""
