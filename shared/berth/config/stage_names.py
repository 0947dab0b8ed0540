"""An added stage's name is also a consumer group, a lock file and a rule, so it must suit all three."""

import re

# Berth's own rules begin with a capital, so none of them matches.
_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_BUILT_IN = ("watcher", "queue-sorter", "filter-scorer", "replica-assigner", "binder")


def check_stage_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError("should be up to 63 lower-case letters, digits and inner hyphens")
    if name in _BUILT_IN:
        raise ValueError(f"{name} is one of Berth's own stages")
    return name
