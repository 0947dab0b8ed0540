"""The replica-assigner: every rule that depends on other placements, and the only writer of holds."""
