"""The AUC that a model must reach before luck can be ruled out."""

import math

# A coin gets this many standard errors above 0.5 in that share of trials.
_STANDARD_ERRORS = 2.58
_SHARE_OF_TRIALS = 1 / 200
# With hours of audio, a useless trace of skill would be significant.
_MINIMUM_AUC = 0.65


def auc_beyond_chance(*, positives: int, negatives: int) -> float:
    """By the Mann-Whitney test. It is infinite if a coin could well rank so few without a fault.

    Windows overlap, so count calls, and windows that lie side by side.
    """
    chance_of_no_fault = 1 / math.comb(positives + negatives, positives)
    if chance_of_no_fault > _SHARE_OF_TRIALS:
        return math.inf
    standard_error = math.sqrt((positives + negatives + 1) / (12 * positives * negatives))
    return min(1, max(_MINIMUM_AUC, 0.5 + _STANDARD_ERRORS * standard_error))
