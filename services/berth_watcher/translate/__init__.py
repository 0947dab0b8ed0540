"""API objects to facts, with no I/O. `resources` lists the kinds and how each is read."""
