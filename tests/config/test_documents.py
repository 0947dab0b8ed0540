import pytest

from berth.manifest.documents import load_documents
from berth.manifest.errors import BadDocument
from tests.translate.builders import table

TEXT = "name: café\nlist:\n- 1\n"
SAVED = {
    "plain": TEXT.encode(),
    "BOM": TEXT.encode("utf-8-sig"),
    "CRLF": TEXT.replace("\n", "\r\n").encode(),
    "UTF-16": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big end first": f"\ufeff{TEXT}".encode("utf-16-be"),
    "empty documents around it": f"---\n# Source: a\n---\n{TEXT}---\n".encode(),
    "JSON": b'{"name":"caf\\u00e9","list":[1]}',
    "JSON with tabs": '{\n\t"name": "café",\n\t"list": [\n\t\t1\n\t]\n}\n'.encode(),
}


@pytest.mark.parametrize("data", **table(SAVED))
def test_however_it_was_saved(data):
    assert load_documents(data) == [{"name": "café", "list": [1]}]


VALUES = {
    "timestamps stay text": ("a: 2025-01-31T09:00:00Z", {"a": "2025-01-31T09:00:00Z"}),
    "so do = and 22:22": ("[=, 22:22]", ["=", "22:22"]),
    "numbers and booleans": ("[0x10, 0.5, yes, ~]", [16, 0.5, True, None]),
    "keys are text": ("{80: a, true: b}", {"80": "a", "true": "b"}),
    "a merged key may be overridden": (
        "[&a {x: 1, y: 1}, {<<: *a, x: 2}]",
        [{"x": 1, "y": 1}, {"x": 2, "y": 1}],
    ),
    "a value may equal a key": ("{a: a, b: {a: a}}", {"a": "a", "b": {"a": "a"}}),
}


@pytest.mark.parametrize(("text", "expected"), **table(VALUES))
def test_value(text, expected):
    assert load_documents(text.encode()) == [expected]


def chain(link, length):
    return "a0: &a0 {x: y}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {link.replace('@', f'*a{n}')}\n" for n in range(length)
    )


BAD = {
    "duplicate key": ("a: 1\nb: [x]\na: 2", 3, "'a' appears twice"),
    "in JSON too": ('{"a": 1, "a": 2}', 1, "'a' appears twice"),
    "syntax": ("a: 1\nb: c: d", 2, "not allowed"),
    "tab": ("a:\n\tb: 1", 2, "line 2 is indented with a tab"),
    "fence": ("```yaml\na: 1\n```", 1, "line 1 is a Markdown fence"),
    "no-break space": ("a:\u00a01\nb: 2", 2, "line 1 has a no-break space"),
    "Latin-1": (b"a: 1\nb: caf\xe9 au lait\n", 2, "not UTF-8"),
    "UTF-16 with no mark": ("a: 1".encode("utf-16-le"), 1, "byte order mark"),
    "Python tag": ("a: !!python/name:os.getcwd", 1, "tag"),
    "set": ("a: !!set {b}", 1, "tag"),
    "wrong tag": ("a: !!bool maybe", 1, "bool"),
    "mapping tag on a list": ("a: !!map [b]", 1, "mapping"),
    "not a number": ("a: .nan", 1, "float"),
    "endless number": ("a: " + "9" * 100_000, 1, "int"),
    "a template's braces": ("a: {{ .Values.name }}", 1, "scalar"),
    "deep flow": ("[" * 1_000_000, 1, "nest"),
    "deep block": ("- " * 1_000_000, 1, "nested"),
    "deep by aliases": (chain("[@]", 500), 200, "nested"),
    "alias bomb": (chain("[@, @, @, @, @, @, @, @, @, @]", 30), 7, "aliases"),
    "merge bomb": (chain("{<<: [@, @, @, @, @, @, @, @, @, @]}", 30), 7, "aliases"),
    "alias inside its anchor": ("a: &a [*a]", 1, "complete anchor"),
    "alias from another document": ("&a x\n---\n*a", 3, "undefined alias"),
}


@pytest.mark.parametrize(("text", "line", "cause"), **table(BAD))
def test_bad_document(text, line, cause):
    with pytest.raises(BadDocument, match=cause) as caught:
        load_documents(text if isinstance(text, bytes) else text.encode())
    assert caught.value.line == line
