"""Every database that a release wrote opens whole. released/VERSION.json holds what that release showed of it."""

import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
import unittest
from contextlib import closing
from pathlib import Path

RELEASED = sorted(Path(__file__).with_name("released").glob("*.db"))


def query(database, sql):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute(sql).fetchall()


def row_counts(database):
    tables = [name for (name,) in query(database, "SELECT name FROM sqlite_master WHERE type = 'table'")]
    return {name: query(database, f"SELECT count(*) FROM {name}")[0][0] for name in tables}


def shared_part(now, then):
    """`now` without the keys that have been added since, and with numbers rounded alike."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: shared_part(now[key], then[key]) for key in now if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [shared_part(*pair) for pair in zip(now, then)]
    return float(f"{now:.10g}") if isinstance(now, float) else now


class ReleasedDatabases(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.assertTrue(RELEASED)

    def fuselab(self, database, *words, statuses=(0,)):
        done = subprocess.run([os.environ["FUSELAB_PROGRAM"], *words, "--db", database], cwd=self.folder,
                              env=os.environ | {"FUSELAB_CACHE": str(self.folder)}, capture_output=True, text=True)
        self.assertIn(done.returncode, statuses, done.stderr)
        return done.stdout

    def assert_shows(self, database, runs):
        for then in runs:
            now = json.loads(self.fuselab(database, "show", str(then["run"]), "--format", "json", statuses=(0, 1, 3)))
            # A release did not make the checks that have been added since, so its runs have those gaps too.
            now["not_covered"] = [gap for gap in now["not_covered"] if gap != "the output of the timed work" or gap in then["not_covered"]]
            self.assertEqual(shared_part(now, then), shared_part(then, then))

    def test_it_is_read_written_to_and_merged_with_nothing_lost(self):
        for released in RELEASED:
            with self.subTest(released.name):
                runs = json.loads(released.with_suffix(".json").read_text())
                database = Path(shutil.copy(released, self.folder))
                counts = row_counts(database)
                self.assertNotIn(0, counts.values())
                self.assert_shows(database, runs)

                self.fuselab(database, "merge", shutil.copy(released, self.folder / "again.db"))
                self.assertEqual(shared_part(row_counts(database), counts), counts)
                self.fuselab(database, "run", "--patch", "cmd:true", "--max-blocks", "1")
                self.assert_shows(database, runs)
                self.fuselab(database, "report", "-o", "pages")

                merged = self.folder / f"merged-{released.name}"
                self.fuselab(merged, "merge", self.folder / "again.db")
                self.assert_shows(merged, runs)

    def test_a_gain_beside_an_undecided_cell_stays_faster_where_it_was_given(self):
        database = Path(shutil.copy(Path(__file__).with_name("released") / "0.1.0.db", self.folder))
        [(run,)] = query(database, "SELECT run FROM judgements GROUP BY run HAVING count(*) = 2 LIMIT 1")
        with closing(sqlite3.connect(database)) as connection, connection:
            connection.executescript(f"""
                DELETE FROM checks; DELETE FROM expectations;
                UPDATE cells SET is_control = 0;
                UPDATE judgements SET verdict = iif(cell = 1, 'inconclusive', 'faster') WHERE run = {run};
                UPDATE estimates SET change_percent = -3, low_percent = -7, high_percent = 1 WHERE run = {run} AND cell = 1;
                UPDATE runs SET verdict = 'faster' WHERE id = {run}""")
        merged = self.folder / "merged.db"
        self.fuselab(merged, "merge", database)
        for each in (database, merged):
            self.assertEqual(json.loads(self.fuselab(each, "show", str(run), "--format", "json"))["verdict"], "faster")
            self.assertEqual(query(each, f"SELECT verdict FROM runs WHERE id = {run}"), [("faster",)])


if __name__ == "__main__":
    unittest.main()
