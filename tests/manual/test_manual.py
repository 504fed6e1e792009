"""Runs every snippet of the manual. Those in MATLAB run with that package's tests."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.binding import PREFIX
from support.devices import HAS_CUDA
from support.doubles import DOUBLES

TOP = Path(__file__).parents[2]
PAGES = [TOP / "README.md", *sorted((TOP / "docs").glob("*.md"))]
AROUND_CPP = """#include <gpustream.hpp>
    uint64_t queue;
    void launch(uint64_t, const int16_t *, const uint32_t *) {}
    int main() {\n%s}"""


def whole_program(page, language, text):
    """A snippet as a program. A fragment of C goes into the file that tests/c/manual has for its page."""
    if "int main" in text:
        return text
    if language == "cpp":
        return AROUND_CPP % text
    around = (TOP / "tests/c/manual" / page.with_suffix(".c").name).read_text()
    assert "/* THE FRAGMENT */" in around
    return around.replace("/* THE FRAGMENT */", text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_snippets_work_and_its_links_lead_somewhere(page, tmp_path):
    def run(*command):
        done = subprocess.run(
            command,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            env=os.environ | {"PATH": f"{PREFIX}/bin:{os.environ['PATH']}"},
        )
        assert done.returncode == 0, (command, done.stdout, done.stderr)
        assert "nothing without" not in done.stderr and "double violation" not in done.stderr, (command, done.stderr)

    for language, text in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.S):
        if language in ("c", "cpp"):
            (tmp_path / f"main.{language}").write_text(whole_program(page, language, text))
            flags = [
                "-Wall",
                "-Wextra",
                "-Werror",
                f"-I{PREFIX}/include",
                f"-L{PREFIX}/lib",
                f"-I{TOP}/tests/c",
                f'-DSDK="{DOUBLES}/libadq.so"',
                f'-DCARD_DEVICE="{"cuda" if HAS_CUDA else "opencl"}"',
                "-lgpustream",
                "-ldl",
                "-Wl,--allow-shlib-undefined",
            ]
            run("cc" if language == "c" else "c++", f"main.{language}", *flags)
            run("./a.out")
        elif language == "sh":
            # The driver's double runs no kernels, and a card cannot stream to the host.
            card_device = "cuda" if HAS_CUDA else "opencl"
            device = card_device if "--source adq7" in text else "host"
            run("bash", "-ec", text.replace("gpustream run", f"gpustream run --device {device}"))
        elif language == "python":
            shutil.copytree(TOP / "c_examples/recipes", tmp_path, dirs_exist_ok=True)
            run(sys.executable, "-c", text.replace("gpustream.Stream(", "gpustream.Stream(device='host', "))
        elif language == "cmake":
            (tmp_path / "CMakeLists.txt").write_text(f"cmake_minimum_required(VERSION 3.18)\nproject(app C)\n{text}")
            shutil.copy(TOP / "c_examples/minimal.c", tmp_path / "main.c")
            run("bash", "-ec", f"cmake -B build -DCMAKE_PREFIX_PATH='{PREFIX}' && cmake --build build && build/app")
        else:
            assert language in ("text", "matlab")
    for path, heading in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        assert (target := page.parent / path if path else page).exists(), path
        assert not heading or heading in [
            re.sub(r"[^\w -]", "", line).strip().lower().replace(" ", "-")
            for line in target.read_text().splitlines()
            if line[:1] == "#"
        ]
