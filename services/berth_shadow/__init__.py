"""The shadow: follows another scheduler and says how often Berth would have agreed with it."""
