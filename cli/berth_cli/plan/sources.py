"""From the command's FILE arguments to an inventory of objects."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NoReturn

import orjson

from berth.manifest.documents import load_documents
from berth.manifest.errors import BadDocument
from berth_cli.flags import BadInput
from berth_cli.plan.inventory import Inventory

MAX_FILE_BYTES = 2 * 2**30
SUFFIXES = (".yaml", ".yml", ".json")
STDIN = "-"

# kubectl and jq print several objects one after another.
_BETWEEN_JSON_OBJECTS = re.compile(rb"\}[ \r\n]*\n\{")


def read_inventory(arguments: Sequence[str], namespace: str) -> Inventory:
    inventory = Inventory(namespace)
    try:
        for argument in arguments:
            in_folder = argument != STDIN and Path(argument).is_dir()
            for file in _files_under(argument) if in_folder else [argument]:
                _add_file(inventory, file, in_folder)
    except OSError as error:
        raise BadInput(f"{error.filename}: {error.strerror}") from None
    if arguments and not (inventory.manifests or inventory.skipped):
        raise BadInput(f"{', '.join(map(_display_name, arguments))}: no Kubernetes objects found")
    return inventory


def _files_under(folder: str) -> Iterator[str]:
    def fail(error: OSError) -> NoReturn:
        raise error

    for parent, folders, files in os.walk(folder, onerror=fail):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(files):
            if name.lower().endswith(SUFFIXES) and not name.startswith("."):
                yield str(Path(parent, name))


def _add_file(inventory: Inventory, file: str, in_folder: bool) -> None:
    name = _display_name(file)
    try:
        data = _contents(file)
        # What a failed `helm template` or `kubectl get` leaves, and --check would pass.
        if not in_folder and (not data or data.isspace()):
            raise BadInput(f"{name}: is empty")
        for number, document in enumerate(_documents(data), 1):
            inventory.add(document, name, f"document {number}", may_be_other=in_folder)
    except BadDocument as error:
        raise BadInput(f"{name}: {error}") from None
    except RecursionError:
        raise BadInput(f"{name}: nested too deeply") from None


def _contents(file: str) -> bytes:
    data = bytearray()
    with nullcontext(sys.stdin.buffer) if file == STDIN else Path(file).open("rb") as stream:
        too_large = file != STDIN and Path(file).stat().st_size > MAX_FILE_BYTES
        while not too_large and (chunk := stream.read(2**20)):
            data += chunk
            too_large = len(data) > MAX_FILE_BYTES
    if too_large:
        raise BadInput(f"{_display_name(file)}: larger than the limit of {MAX_FILE_BYTES:,} bytes; split it")
    return bytes(data)


def _documents(data: bytes) -> list[object]:
    """JSON is also YAML, but orjson reads it many times faster."""
    try:
        return list(orjson.loads(b"[%b]" % _BETWEEN_JSON_OBJECTS.sub(b"},{", data)))
    except orjson.JSONDecodeError:
        return load_documents(data)


def _display_name(file: str) -> str:
    return "standard input" if file == STDIN else file
