"""What a folder of C headers declares, as Clang sees it, and what a later one has broken of that."""

import json
import re
import subprocess
from dataclasses import dataclass


@dataclass
class Interface:
    declarations: dict  # Functions, typedefs, enumerators and macros, with their types or values.
    structs: dict  # Each has its size, and its fields as (offset, declaration).

    def functions(self):
        return {name for name, what in self.declarations.items() if what.startswith("extern bp_")}


def clang(folder, *flags):
    headers = "".join(f'#include "{file}"\n' for file in sorted(folder.rglob("*.h")))
    command = ["clang-22", "-x", "c", f"-I{folder}", *flags, "-"]
    return subprocess.run(command, input=headers, check=True, stdout=subprocess.PIPE, text=True).stdout


def read_declarations(folder):
    found = dict(re.findall(r"^#define (BP_\w+)(.*)", clang(folder, "-E", "-dM"), re.M))
    for node in json.loads(clang(folder, "-fsyntax-only", "-Xclang", "-ast-dump=json"))["inner"]:
        name = node.get("name", "")
        if node["kind"] == "EnumDecl":
            value = -1
            for enumerator in node["inner"]:
                if enumerator["kind"] == "EnumConstantDecl":
                    given = re.search(r'"value": "(-?\d+)"', json.dumps(enumerator))
                    value = int(given[1]) if given else value + 1
                    found[enumerator["name"]] = str(value)
        elif node["kind"] == "FunctionDecl":
            found[name] = f"{node.get('storageClass', 'extern')} {name} {node['type']['qualType']}"
        elif node["kind"] == "TypedefDecl":
            found[name] = node["type"]["qualType"]
    return {name: what for name, what in found.items() if name.lower().startswith(("bp_", "backplane_"))}


def read_structs(folder):
    layouts = clang(folder, "-fsyntax-only", "-Xclang", "-fdump-record-layouts-complete")
    structs = {}
    for name, body, size in re.findall(r"0 \| struct (bp_\w+)\n(.*?)\| \[sizeof=(\d+)", layouts, re.S):
        # The fields of a nested struct are indented further.
        fields = re.findall(r"^ *(\d+) \|   (\S.*)$", body, re.M)
        structs[name] = int(size), [(int(offset), text) for offset, text in fields]
    return structs


def read_interface(folder):
    return Interface(read_declarations(folder), read_structs(folder))


def has_only_grown(old, new):
    (old_size, old_fields), (_, fields) = old, new
    added = fields[len(old_fields) :]
    may_grow = old_fields[0][1].endswith(" struct_size")
    return fields[: len(old_fields)] == old_fields and all(may_grow and at >= old_size for at, _ in added)


def breaks(old, new):
    """The names of what a program built with `old` would miss, or misunderstand."""
    # The highest version of the ABI that the headers know may rise.
    changed = {name for name, what in old.declarations.items() if new.declarations.get(name) != what}
    changed |= {
        name for name, was in old.structs.items() if not has_only_grown(was, new.structs.get(name, (0, [])))
    }
    return changed - {"BP_PLUGIN_ABI_VERSION"}
