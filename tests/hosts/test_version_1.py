"""The Python package still has version 1's names and arguments. See docs/compatibility.md."""

import functools
import inspect
import unittest

import backplane
from host_test import ROOT


def find(name):
    def member(owner, part):
        fields = getattr(owner, "__dataclass_fields__", {})
        return fields[part] if part in fields else getattr(owner, part)

    return functools.reduce(member, name.split("."), backplane)


class Names(unittest.TestCase):
    def test_each_is_there_and_takes_its_arguments_in_order(self):
        for line in (ROOT / "tests/compatibility/v1/python.txt").read_text().splitlines():
            name, *arguments = line.split()
            with self.subTest(name):
                found = find(name)
                if arguments:
                    self.assertEqual([*inspect.signature(found).parameters][: len(arguments)], arguments)
