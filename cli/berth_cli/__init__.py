"""The `berth` command: the only code that imports more than one service."""

import gc

# Facts are many, long-lived and free of cycles, so frequent collections would only walk them in vain.
# Set before anything else is imported, it also takes a tenth of a second off every start.
gc.set_threshold(100_000, 10, 10)
