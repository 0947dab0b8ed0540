"""A stream of YAML or JSON documents, read into the plain JSON values that kubectl would see."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from berth.manifest.errors import BadDocument

MAX_DEPTH = 200
# Aliases may repeat this many characters, and this many more for each byte of input.
ALIAS_ALLOWANCE = 1_000_000
ALIAS_ALLOWANCE_PER_BYTE = 100

# What pasting leaves behind, which the parser's own words do not name.
_SLIPS = {
    rb"^ *\t": "is indented with a tab; use spaces",
    rb"^ *```": "is a Markdown fence; remove it",
    rb"(^ *|:)\xc2\xa0": "has a no-break space; use an ordinary one",
}


def load_documents(data: bytes) -> list[object]:
    """Every document that is not empty. Raises BadDocument. An alias is the same object as its anchor."""
    try:
        _check_outline(data)
        return [document for document in yaml.load_all(data, _Loader) if document is not None]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = " ".join(filter(None, [error.problem, error.context, _slip_near(data, line)]))
        raise BadDocument(line, cause) from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise BadDocument(
            line, f"not UTF-8 text, nor UTF-16 with a byte order mark: {error.reason}"
        ) from None


def _slip_near(data: bytes, line: int) -> str:
    """The parser may stumble only on the line after the slip."""
    first = max(line - 2, 0)
    for number, text in enumerate(data.split(b"\n", line)[first:line], first + 1):
        for pattern, slip in _SLIPS.items():
            if re.search(pattern, text):
                return f"(line {number} {slip})"
    return ""


def _refuse(place: Any, cause: str) -> BadDocument:
    return BadDocument(place.start_mark.line + 1, cause)


class _Loader(yaml.CSafeLoader):
    """Leaves out the parts of YAML 1.1 that JSON has no value for."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        if not isinstance(node, yaml.MappingNode):
            raise _refuse(node, "expected a mapping")
        self.flatten_mapping(node)
        return {self.construct_scalar(key): self.construct_object(value, deep) for key, value in node.value}

    def construct_number_or_boolean(self, node: yaml.ScalarNode) -> object:
        text = self.construct_scalar(node)
        if ":" in text:  # YAML 1.1 would read 22:22 as a number in base 60.
            return text
        try:
            value = yaml.CSafeLoader.yaml_constructors[node.tag](self, node)
            if math.isfinite(value):
                return value
        except (ValueError, LookupError, OverflowError):
            pass
        raise _refuse(node, f"not a usable {node.tag.rpartition(':')[2]}")


for _tags, _constructor in (
    (("int", "float", "bool"), _Loader.construct_number_or_boolean),
    (("timestamp", "value", "merge", "binary"), _Loader.construct_yaml_str),
    (("set", "omap", "pairs"), _Loader.construct_undefined),
):
    for _tag in _tags:
        _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _constructor)


@dataclass(slots=True)
class _Extent:
    """A value's size in characters and its depth, with aliases written out."""

    size: int = 1
    depth: int = 0
    anchor: str | None = None
    is_mapping: bool = False
    children: int = 0
    keys: set[str] = field(default_factory=set)


def _check_outline(data: bytes) -> None:
    """Refuses, before anything is built, what would overflow libyaml's stack, fill memory or lose a value."""
    allowance = ALIAS_ALLOWANCE + ALIAS_ALLOWANCE_PER_BYTE * len(data)
    anchors: dict[str | None, tuple[int, int]] = {}
    unfinished = [_Extent()]
    for event in yaml.parse(data, yaml.CSafeLoader):
        parent = unfinished[-1]
        if isinstance(event, yaml.ScalarEvent):
            if parent.is_mapping and parent.children % 2 == 0 and event.value != "<<":
                if event.value in parent.keys:
                    raise _refuse(event, f"the key {event.value!r} appears twice in one mapping")
                parent.keys.add(event.value)
            size, depth = anchors[event.anchor] = 1 + len(event.value), 0
        elif isinstance(event, yaml.CollectionStartEvent):
            _check_depth(event, len(unfinished))
            anchors.pop(event.anchor, None)
            unfinished.append(
                _Extent(anchor=event.anchor, is_mapping=isinstance(event, yaml.MappingStartEvent))
            )
            continue
        elif isinstance(event, yaml.CollectionEndEvent):
            finished = unfinished.pop()
            parent = unfinished[-1]
            size, depth = anchors[finished.anchor] = finished.size, finished.depth + 1
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise _refuse(event, f"the alias *{event.anchor} does not follow a complete anchor")
            size, depth = anchors[event.anchor]
            _check_depth(event, len(unfinished) - 1 + depth)
            allowance -= size
            if allowance < 0:
                raise _refuse(event, f"aliases make the text over {ALIAS_ALLOWANCE_PER_BYTE} times longer")
        else:
            continue
        parent.children += 1
        parent.size += size
        parent.depth = max(parent.depth, depth)


def _check_depth(event: yaml.Event, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise _refuse(event, f"nested more than {MAX_DEPTH} levels deep")
