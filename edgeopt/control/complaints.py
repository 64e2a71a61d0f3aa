"""Says that a model failed where no hold would show it."""

import logging
from functools import lru_cache

from edgeopt.cutting.shop import ModelFacts
from edgeopt.errors import ModelError

log = logging.getLogger(__name__)


def complain_of(model: ModelFacts, consequence: str, error: ModelError) -> None:
    _once(model, consequence, str(error))


@lru_cache(maxsize=256)  # it recurs in every cycle
def _once(model: ModelFacts, consequence: str, cause: str) -> None:
    log.error("%s, as the model %.12s failed: %s", consequence, model.digest, cause)
