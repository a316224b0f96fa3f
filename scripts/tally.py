"""Adds up JUnit files and prints `N passed, N failed`. A skipped test or a missing file counts as a failure."""
import sys
from pathlib import Path
from xml.etree import ElementTree


def outcomes(path: Path) -> list[bool]:
    if not path.exists():
        print(f"{path}: no results were written", file=sys.stderr)
        return [False]
    cases = ElementTree.parse(path).iter("testcase")
    return [not any(child.tag in ("failure", "error", "skipped") for child in case) for case in cases]


def main() -> int:
    results = [passed for name in sys.argv[1:] for passed in outcomes(Path(name))]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
