"""The filter-scorer: every rule that does not depend on other placements."""
