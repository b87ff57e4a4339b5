"""Refuses a matrix of labels that scikit-learn has recoded."""

import inspect
from typing import Any

from crowdbench.core.util.errors import InputError


def refuse_recoded(labels: Any) -> None:
    """For probabilities, `cross_val_predict` numbers the values in each column of `y` from 0.

    "No label" becomes a class, and the columns' numbers no longer mean the same. The result is a valid crowd,
    so only the caller gives it away.
    """
    if getattr(labels, "ndim", 1) != 2 or labels.shape[1] == 1:
        return
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name != "_fit_and_predict":
        frame = frame.f_back
    if frame and frame.f_locals.get("y") is not None and frame.f_locals.get("method", "predict") != "predict":
        raise InputError(
            "cross_val_predict recodes a matrix y as if each annotator were another target. Pass it as "
            "cross_val_predict(model, X, params={'crowd': y}, method='predict_proba')."
        )
