"""Verify bouts: which to review next, and what the verdicts say of the model's precision.

`strata` lays out the sample, `intervals` and `precision` estimate from it, and `label_bouts`
and `session` keep the state behind the review page. None of these needs more than numpy.
"""
