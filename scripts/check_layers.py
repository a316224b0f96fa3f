"""Checks that C files include only what layers.txt allows, so that no two folders include each other.

usage: check_layers.py LAYERS FILE..., from the project's root
"""
import os.path
import re
import sys
from collections.abc import Iterator
from pathlib import Path

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def read_layers(path: Path) -> dict[str, list[str]]:
    """For each folder, those that it may include."""
    allowed: dict[str, list[str]] = {}
    shared: list[str] = []
    below = shared
    for line in map(str.strip, path.read_text().splitlines()):
        if line.startswith("["):
            below = shared.copy()
        elif line in allowed:
            sys.exit(f"{path}: {line} is listed twice")
        elif line and not line.startswith("#"):
            below.append(line)
            allowed[line] = below.copy()
    return allowed


def included_folders(file: Path) -> Iterator[tuple[int, str]]:
    """By line number. The system's headers and generated ones are not in the tree, and are left out."""
    for number, line in enumerate(file.read_text().splitlines(), 1):
        if match := INCLUDE.match(line):
            header = next(filter(Path.is_file, (file.parent / match[1], Path(match[1]))), None)
            if header:
                yield number, os.path.relpath(header.parent)


def violations(file: Path, layers: Path, allowed: dict[str, list[str]]) -> Iterator[str]:
    folder = os.path.relpath(file.parent)
    if folder not in allowed:
        yield f"{file}: {folder} is not listed in {layers}"
        return
    for number, included in included_folders(file):
        if included not in allowed[folder]:
            yield f"{file}:{number}: {folder} may not include {included}; see {layers}"


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    layers, *files = map(Path, sys.argv[1:])
    allowed = read_layers(layers)
    found = [message for file in files for message in violations(file, layers, allowed)]
    for message in found:
        print(message, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
