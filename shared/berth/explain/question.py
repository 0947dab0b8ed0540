"""What to explain, as people name it to kubectl."""

from typing import NamedTuple, Self

_SHORT_NAMES = {
    "Pod": "po",
    "Deployment": "deploy",
    "StatefulSet": "sts",
    "ReplicaSet": "rs",
    "DaemonSet": "ds",
    "Job": "job",
}
WORKLOAD_KINDS = tuple(kind for kind in _SHORT_NAMES if kind != "Pod")
_KINDS = {
    spelling: kind
    for kind, short in _SHORT_NAMES.items()
    for spelling in (short, kind.lower(), f"{kind.lower()}s")
}
_LONGEST = 400


class BadQuestion(ValueError):
    pass


def _kind(word: str) -> str | None:
    """`kubectl get -o name` adds the API group, as in `deployment.apps`."""
    return _KINDS.get(word.lower().partition(".")[0])


class Question(NamedTuple):
    namespace: str
    kind: str
    name: str

    @classmethod
    def parse(cls, text: str, namespace: str = "default") -> Self:
        """`[NAMESPACE/][KIND/]NAME`. Of two parts, the first is a kind if it can be one."""
        parts = text.strip().split("/")
        if not (all(parts) and text.strip().isprintable() and len(text) <= _LONGEST):
            parts = []
        match parts:
            case [name]:
                return cls(namespace, "Pod", name)
            case [word, name] if kind := _kind(word):
                return cls(namespace, kind, name)
            case [namespace, name]:
                return cls(namespace, "Pod", name)
            case [namespace, word, name] if kind := _kind(word):
                return cls(namespace, kind, name)
        kinds = ", ".join(_SHORT_NAMES.values())
        raise BadQuestion(f"give [NAMESPACE/][KIND/]NAME, where KIND is one of {kinds}")
