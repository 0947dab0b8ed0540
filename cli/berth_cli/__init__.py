"""The `berth` command: the only code that imports more than one service."""

import gc
import os

# Facts are many, long-lived and free of cycles, so frequent collections would only walk them in vain.
# Set before anything else is imported, it also takes a tenth of a second off every start.
gc.set_threshold(100_000, 10, 10)
# Berth does no linear algebra, and numpy's idle threads for it would spin at every start.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
