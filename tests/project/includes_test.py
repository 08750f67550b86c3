"""Includes run one way, only to the folders that a folder's CMakeLists.txt names, and leave nothing to chance."""

import functools
import graphlib
import os
import re
import unittest
from collections import defaultdict
from pathlib import Path

from library_headers import headers_needed_by

ROOT = Path(__file__).resolve().parents[2]
PARTS = ("engine", "bench")  # each may use those before it
USERS_OF_THE_ENGINE = ("bench/arms/workers/engine/", "bench/arms/engine_names.", "bench/report/engine/", "bench/cli/explain_", "bench/cli/model_")


def folder_of(file):
    return file.rpartition("/")[0]


def sources(parts):
    """The C++ and CUDA files of these parts, as paths from the root."""
    for part in parts:
        for path in sorted((ROOT / part).rglob("*")):
            if path.suffix in (".cpp", ".hpp", ".cu", ".cuh"):
                yield path.relative_to(ROOT).as_posix()


@functools.cache
def included_by(file, brackets):
    return re.findall(rf"^\s*#\s*include {brackets[0]}(.*){brackets[1]}", (ROOT / file).read_text(), re.MULTILINE)


def includes():
    """Every (file, header) of the product."""
    return [(file, header) for file in sources(PARTS) for header in included_by(file, '""')]


@functools.cache
def reached_from(file):
    """The file, and every header of this project that it brings in, however indirectly."""
    return {file}.union(*map(reached_from, included_by(file, '""')))


def library_headers_of(file):
    return {header for each in reached_from(file) for header in included_by(each, "<>")}


def own_targets(libraries):
    """A private dependency of a static library is passed on for linking only, and brings no headers."""
    usable = re.sub(r"\$<LINK_ONLY:[^;]*>", "", libraries)
    return {f"fuselab_{name}" for name in re.findall(r"fuselab::(\w+)", usable)}


def usable_folders():
    """For each folder that has a target in this build: itself, what it links, and what those pass on."""
    rows = [line.split("\t") for line in Path(os.environ["FUSELAB_TARGETS"]).read_text().splitlines()]
    folders = {target: Path(folder).resolve().relative_to(ROOT).as_posix() for target, folder, _, _ in rows}
    passed_on = {target: own_targets(interface) for target, _, _, interface in rows}

    def reach(targets):
        return set().union(*({folders[each]} | reach(passed_on[each]) for each in targets if each in folders))

    usable = defaultdict(set)
    for target, _, links, _ in rows:
        usable[folders[target]] |= reach({target} | own_targets(links))
    return usable


class Includes(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.includes = includes()
        self.assertIn(("bench/cli/main.cpp", "bench/cli/program.hpp"), self.includes)

    def test_each_is_written_from_the_root(self):
        self.assertEqual([pair for pair in self.includes if ".." in pair[1] or not (ROOT / pair[1]).is_file()], [])

    def test_no_part_uses_one_above_it(self):
        def rank(file):
            part = file.partition("/")[0]
            return PARTS.index(part) if part in PARTS else len(PARTS)

        self.assertEqual([(file, header) for file, header in self.includes if rank(header) > rank(file)], [])

    def test_the_lab_reaches_the_engine_as_a_child_process(self):
        strays = [
            (file, header)
            for file, header in self.includes
            if file.startswith("bench/") and not file.startswith(USERS_OF_THE_ENGINE)
            if header.startswith("engine/") and not header.startswith("engine/base/")
        ]
        self.assertEqual(strays, [])

    def test_folders_form_no_cycle(self):
        order = graphlib.TopologicalSorter()
        for file, header in self.includes:
            if folder_of(file) != folder_of(header):
                order.add(folder_of(file), folder_of(header))
        try:
            order.prepare()
        except graphlib.CycleError as cycle:
            self.fail(" is included by ".join(cycle.args[1]))

    def test_a_folder_includes_only_what_it_names(self):
        usable = usable_folders()
        self.assertNotIn("bench/system", usable["bench/measure/stats"])
        unnamed = [
            (file, header)
            for file in sources((*PARTS, "tests/engine"))  # a test, too, finds CUDA's headers through a target
            for header in sorted(reached_from(file))
            if folder_of(file) in usable and folder_of(header) in usable
            if folder_of(header) not in usable[folder_of(file)]
        ]
        self.assertEqual(unnamed, [])

    def test_a_library_name_comes_from_its_own_header(self):
        self.assertEqual(headers_needed_by("std::uint32_t n = f(fmt::join(a, b));"), {"cstdint", "fmt/ranges.h"})
        missing = [
            (file, header)
            for file in sources((*PARTS, "tests"))
            for header in sorted(headers_needed_by((ROOT / file).read_text()) - library_headers_of(file))
        ]
        self.assertEqual(missing, [])


if __name__ == "__main__":
    unittest.main()
