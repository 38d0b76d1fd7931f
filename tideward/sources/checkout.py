"""A tool's inputs on disk. Whatever cleans temporary files may take some while the tool reads the rest."""

import os
from pathlib import Path

from tideward.sources.inputs import CheckoutLostError
from tideward.sources.tools.plan import Plan

HOME = "home"


class Checkout:
    """Blocks."""

    def __init__(self, plan: Plan, scratch: Path, limit: int) -> None:
        self._scratch = scratch
        self._sizes = {HOME: 0}
        try:
            (scratch / HOME).mkdir()
        except FileNotFoundError:
            raise CheckoutLostError(HOME) from None
        for name, inputs in plan.inputs.items():
            written = inputs.write(scratch / name, limit)
            self._sizes.update({f"{name}/{path}": size for path, size in written.items()})

    def lost(self) -> frozenset[str]:
        """What is gone or has been emptied, by its path in the scratch folder."""
        return frozenset(path for path, size in self._sizes.items() if not self._is_there(path, size))

    def _is_there(self, path: str, size: int) -> bool:
        try:
            return os.lstat(f"{self._scratch}/{path}").st_size > 0 or size == 0
        except OSError:
            return False
