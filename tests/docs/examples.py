#!/usr/bin/env python3
"""The examples of the README and the manual: every fenced block that names a language.

examples.py OUT_DIR  writes those in C++ as PAGE_NUMBER.inc, for the tests to include.
"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The manual's imaginary devices, and the stand-ins that take their place.
DEVICES_IN_CPP = {"npu": "sim:1", "tpu": "sim:1", "my_npu": "sim", "my_gpu": "sim"}


@dataclass(frozen=True)
class Example:
    page: str
    language: str
    number: int  # Among those of its page and language.
    text: str

    @property
    def name(self) -> str:
        return f"{self.page.replace('-', '_')}_{self.number}"


def all_examples() -> list[Example]:
    found: list[Example] = []
    for page in PAGES:
        for language, text in re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.M | re.S):
            earlier = sum((each.page, each.language) == (page.stem, language) for each in found)
            if language:
                found.append(Example(page.stem, language, earlier + 1, text))
    return found


def examples_in(language: str, page: str = "") -> list[Example]:
    return [each for each in all_examples() if each.language == language and page in ("", each.page)]


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    for example in examples_in("cpp"):
        text = re.sub(r'"(\w+)"', lambda word: f'"{DEVICES_IN_CPP.get(word[1], word[1])}"', example.text)
        file = folder / f"{example.name}.inc"
        if not file.exists() or file.read_text() != text:
            file.write_text(text)
