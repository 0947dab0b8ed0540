"""`berth why`: an explanation from the log, as text or JSON."""
