"""Exits with 0 if the interpreter that runs it meets each NAME==VERSION or NAME>=VERSION among its arguments."""

import re
import sys
from importlib.metadata import version


def numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)]


def is_met(requirement: str) -> bool:
    name, relation, wanted = re.split(r"([=>]=)", requirement)
    return version(name) == wanted if relation == "==" else numbers(version(name)) >= numbers(wanted)


if __name__ == "__main__":
    sys.exit(not all(map(is_met, sys.argv[1:])))
