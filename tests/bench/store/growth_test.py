"""Ten times the cells, kernels or runs cost about ten times as much. Valgrind counts the instructions."""

import os
import re
import shutil
import sqlite3
import subprocess
import tempfile
import unittest
from contextlib import closing
from pathlib import Path

RELEASED = Path(__file__).with_name("released") / "0.1.0.db"
MOST_GROWTH = 16  # sorting and searching take a little more than ten times


def count_to(last):
    return f"(WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < {last}) SELECT n FROM up)"


def multiply(connection, table, key, last, where, **changes):
    """Makes copies of some rows, whose `key` runs from 2 to `last`."""
    names = [row[1] for row in connection.execute(f"PRAGMA table_info({table})")]
    values = ", ".join(changes.get(name, "n" if name == key else f'"{name}"') for name in names)
    connection.execute(f"INSERT INTO {table} SELECT {values} FROM {table}, {count_to(last)} WHERE n > 1 AND {where}")


def tables_with(connection, column):
    query = "SELECT m.name FROM sqlite_master m, pragma_table_info(m.name) c WHERE m.type = 'table' AND c.name = ?"
    return [name for (name,) in connection.execute(query, (column,)).fetchall()]


def with_cells(connection, count):
    own = {"cells": {"settings": "json_set(settings, '$.ubatch', n)"}, "checks": {"position": "position + 100 * n"}}
    for table in tables_with(connection, "cell"):
        multiply(connection, table, "cell", count, "cell = 1", **own.get(table, {}))


def with_kernels(connection, count):
    connection.execute(f"INSERT INTO launches (run, cell, side, kernel, count) "
                       f"SELECT 1, 1, 'patch', 'kernel_' || n, n FROM {count_to(count)}")


def with_runs(connection, count):
    multiply(connection, "runs", "id", count, "id = 1", uid="uid || n", title="'change ' || n")
    for table in tables_with(connection, "run"):
        multiply(connection, table, "run", count, "run = 1")


@unittest.skipUnless(shutil.which("valgrind"), "valgrind is missing")
class Growth(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def database(self, grow, count):
        """One run of one cell that has timings, launches and checks, grown."""
        file = shutil.copy(RELEASED, self.folder / f"{count}.db")
        subprocess.run([os.environ["FUSELAB_PROGRAM"], "history", "--db", file], check=True, capture_output=True)
        with closing(sqlite3.connect(file)) as connection, connection:
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("DELETE FROM runs WHERE id != 1")
            for table in tables_with(connection, "cell"):
                connection.execute(f"DELETE FROM {table} WHERE cell != 1")
            for table in ("judgements", "launches", "checks"):
                self.assertTrue(connection.execute(f"SELECT * FROM {table}").fetchone(), table)
            grow(connection, count)
        return file

    def instructions(self, command, database):
        words = command.format(db=database).split()
        done = subprocess.run(["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null",
                               os.environ["FUSELAB_PROGRAM"], *words], cwd=self.folder, capture_output=True, text=True,
                              env=os.environ | {"FUSELAB_CACHE": str(self.folder)})
        self.assertIn(done.returncode, (0, 1), done.stderr)
        return int(re.search(r"I\s+refs:\s+([\d,]+)", done.stderr)[1].replace(",", ""))

    def assert_linear(self, grow, count, *commands):
        """What the smallest case costs is taken off the others."""
        databases = [self.database(grow, size) for size in (2, 2 + count, 2 + 10 * count)]
        for command in commands:
            with self.subTest(command):
                least, some, more = (self.instructions(command, database) for database in databases)
                print(f"{grow.__name__}, {command}: {(more - least) / (some - least):.1f} times, {more:,} instructions")
                self.assertLess((more - least) / (some - least), MOST_GROWTH)

    def test_cells(self):
        self.assert_linear(with_cells, 40, "show --db {db}", "show --db {db} --format json", "report --db {db} -o pages",
                           "history --db {db}", "export --db {db}", "merge {db} --db {db}.merged")

    def test_kernels(self):
        self.assert_linear(with_kernels, 500, "show --db {db}", "show --db {db} --format json", "report --db {db} -o pages")

    def test_runs(self):
        self.assert_linear(with_runs, 10, "report --db {db} -o pages", "export --db {db}", "merge {db} --db {db}.merged",
                           "run --dry-run --db {db}")


if __name__ == "__main__":
    unittest.main()
