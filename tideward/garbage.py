"""Python's garbage collector, set for a process that holds many objects."""

import gc


def collect_rarely() -> None:
    """Call it before the heavy imports: at the default rate, collecting is a quarter of their time."""
    gc.set_threshold(20_000, 20, 50)


def keep_what_is_loaded() -> None:
    """It stays for good, and need not be scanned for garbage again and again."""
    gc.freeze()
