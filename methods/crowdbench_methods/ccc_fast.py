"""A cheaper CCC, of this project's making."""

from crowdbench_methods.ccc import CCC


class CCCFast(CCC):
    """CCC whose virtual step moves the head alone, which saves a backward pass per network.

    The meta features still come fresh from the current body in training mode at every step. Caching
    them once per epoch costs more accuracy than the correction gains.
    """

    title = "CCC-fast"
    version = 1
    step_body = False
