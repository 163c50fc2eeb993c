"""How far a score may be from its value on endless data of the same kind."""

import numpy as np
from scipy.special import ndtri, stdtrit

QUANTILE = 0.975


def interval(part: np.ndarray, whole: np.ndarray) -> tuple[float, float] | None:
    """The 95% confidence interval of ``part.sum() / whole.sum()``, whose terms are independent groups.

    It is Wilson's interval, for as many trials as would vary as much as the groups do. That is never taken to be
    fewer than if each group were all right or all wrong. One group alone has no interval.

    >>> np.round(interval(np.arange(20) < 15, np.ones(20)), 3).tolist()
    [0.531, 0.888]
    """
    part, whole = part[whole > 0].astype(float), whole[whole > 0].astype(float)
    if (groups := len(whole)) < 2:
        return None
    share, z = part.sum() / whole.sum(), ndtri(QUANTILE)
    variance = np.square((part - share * whole) / whole.sum()).sum() * groups / (groups - 1)
    trials = whole.sum() ** 2 / np.square(whole).sum()
    if variance > 1e-15:
        trials = max(trials, share * (1 - share) / variance * (z / stdtrit(groups - 1, QUANTILE)) ** 2)
    middle = (share * trials + z**2 / 2) / (trials + z**2)
    reach = z * np.sqrt(share * (1 - share) * trials + z**2 / 4) / (trials + z**2)
    return max(float(middle - reach), 0), min(float(middle + reach), 1)
