"""The status page, its JSON and its metrics: a read-only view of one recorder.

`base_app`, `access`, `clips` and `bout_cards` know nothing of that page, so other pages can use them.
"""
