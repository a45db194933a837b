"""What a corpus cannot supply, noted for the report while the rest of the study goes on."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from brevox.core.errors import InputError

log = logging.getLogger(__name__)


class Gaps:
    def __init__(self) -> None:
        self.causes: dict[str, str] = {}

    @contextmanager
    def noting(self, what: str) -> Iterator[None]:
        """Leave the block at its first refusal, and note that `what` is missing."""
        try:
            yield
        except InputError as error:
            log.warning("Not measured: %s: %s", what, error)
            self.causes[what] = str(error)
