"""Checks the seed that a caller gives."""

import secrets
from numbers import Integral

from clinaudit.errors import InputError, option, quoted


def check_seed(random_state: object) -> int:
    """The seed to use and to record, in the 32 bits that scikit-learn takes. None draws one."""
    if random_state is None:
        return secrets.randbits(32)
    if not isinstance(random_state, Integral) or int(random_state) < 0:
        raise InputError(
            f"{option('random_state')} must be a whole number from 0; got {quoted(random_state)}."
        )
    return int(random_state) % 2**32
