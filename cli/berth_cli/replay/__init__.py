"""`berth replay`: recompute what the log recorded, under its own configuration or another."""
