"""Checks that the imports in src point one way: no two files or folders depend on each other."""

import graphlib
import re
import sys
from collections import defaultdict
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "src"


def module_of(file):
    parts = file.relative_to(SOURCE).with_suffix("").parts
    return parts[:-1] if parts[-1] in ("mod", "main", "lib") else parts


def expand(tree):
    """The paths in a `use` tree, such as a::b and a::c for a::{b, c}."""
    innermost = re.compile(r"([\w:]*)\{([^{}]*)\}")
    while innermost.search(tree):
        tree = innermost.sub(
            lambda group: ",".join(group[1] + item for item in re.findall(r"[^,\s][^,]*", group[2])), tree
        )
    return tree.split(",")


def imported_paths(file):
    """The paths within its crate that a file names, outside its comments and its unit tests."""
    code = re.split(r"#\[cfg\(test\)\]\n(?:pub )?mod \w+ \{", file.read_text())[0]
    code = re.sub(r"//.*|pub\(in .*?\)", "", code)
    root = ("bin", "gpustream") if module_of(file)[:1] == ("bin",) else ()
    for tree in re.findall(r"\b(?:crate|super)::(?:\w+::)*(?:\w+|\{[^;]*\})", code):
        for path in expand(tree):
            names = path.split("::")
            module = root if names[0] == "crate" else module_of(file)[: -names.count("super")]
            yield module + tuple(name for name in names if name not in ("crate", "super"))


def find_faults():
    files = {module_of(file): file for file in SOURCE.rglob("*.rs")}
    imports = defaultdict(set)
    for module, file in files.items():
        for path in imported_paths(file):
            while path not in files:
                path = path[:-1]
            if path[: len(module)] == module:
                continue
            if module[: len(path)] == path:
                yield f"{file} imports from {files[path]}, which imports it"
                continue
            # The import joins the two files or folders that lie side by side on the way to both.
            depth = next(depth for depth in range(len(path)) if module[depth] != path[depth]) + 1
            imports["/".join(module[:depth])].add("/".join(path[:depth]))
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as cycle:
        yield "these import each other: " + " <- ".join(cycle.args[1])


if __name__ == "__main__":
    sys.exit("\n".join(sorted(set(find_faults()))) or None)
