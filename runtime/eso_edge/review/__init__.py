"""Verify bouts: which to review next, and what the verdicts say of the model's precision and its misses.

    strata, tally, precision    the sample of bouts, and the precision that it gives
    outside, missed_calls       the sample of the audio outside the bouts, and the misses that it gives
    label_bouts, tabs, session  the state behind the review page

None of these needs more than numpy.
"""
