"""The two small regressions behind a prevalence that is corrected by scans.

Each row of `features` is a type of person, and the counts say how many there are of that type.
"""

import numpy as np

from liverfat.core.partition import Floats

# Both shrink each coefficient, so that a predictor which few scanned people have moves little.
_PENALTY = 10.0
_LOGISTIC_PRIOR_VARIANCE = 0.25


def predictions(features: Floats, cases: Floats, controls: Floats) -> Floats:
    """Each type's chance of steatosis: for someone unscanned, for a control and for a case.

    The last two come from the fit without that person, so nobody's scan informs their own
    prediction. The regression is linear because that fit is then known exactly.
    """
    terms = np.column_stack([np.ones(len(features)), features])
    penalty = np.diag([0] + [_PENALTY] * features.shape[1])
    inverse = np.linalg.inv(terms.T @ (terms * (cases + controls)[:, None]) + penalty)
    fitted = terms @ inverse @ (terms.T @ cases)
    leverage = np.where(cases + controls > 0, ((terms @ inverse) * terms).sum(axis=1), 0)
    left_out = [(fitted - leverage * result) / (1 - leverage) for result in (0, 1)]
    chances: Floats = np.clip(np.column_stack([fitted, *left_out]), 0, 1)
    return chances


def chance_of_a_scan(features: Floats, scanned: Floats, unscanned: Floats) -> Floats:
    """By logistic regression."""
    from sklearn.linear_model import LogisticRegression

    if not unscanned.any():
        return np.ones(len(features))
    model = LogisticRegression(C=_LOGISTIC_PRIOR_VARIANCE, solver="newton-cholesky", tol=1e-8)
    was_scanned = np.repeat([True, False], len(features))
    model.fit(np.vstack([features, features]), was_scanned, np.concatenate([scanned, unscanned]))
    chances: Floats = model.predict_proba(features)[:, 1]
    return chances
