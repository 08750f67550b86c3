"""Runs that are killed at random moments lose no round that they finished, and leave nothing behind for long.

FUSELAB_KILLS sets the number of kills. The moments depend on the machine's speed; what must hold does not.
"""

import os
import random
import re
import signal
import sqlite3
import subprocess
import tempfile
import time
import unittest
from contextlib import ExitStack, closing
from pathlib import Path

KILLS = int(os.environ.get("FUSELAB_KILLS", 6))
KILLS_OF_ONE_RUN = 10

# Its times scatter widely, so that the run goes on until it is killed.
WORKER = """#!/bin/sh
seed=$$
while read -r request; do
    seed=$(((seed * 1103515245 + 12345) % 2147483648))
    case $request in
    *'"op":"load"'*) echo '{"ok":true}' ;;
    *'"op":"time"'*) echo "{\\"seconds\\":$((seed / 65536 % 9 + 1))}" ;;
    *) echo '{"error":"unsupported"}' ;;
    esac
done
"""


class Kills(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        (self.folder / "tmp").mkdir()
        (self.folder / "worker").write_text(WORKER)
        (self.folder / "worker").chmod(0o755)
        self.random = random.Random(1)
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job inherits it as ignored

    def start(self, database, *more):
        words = ["run", "--base", "worker:./worker", "--patch", "worker:./worker", "-m", "none", "-p", "0", "-n", "8",
                 "--precision", "0.001%", "--max-blocks", "10000", "--db", database, "--resume", *more]
        variables = {name: str(self.folder) for name in ("FUSELAB_CACHE", "FUSELAB_LOCKS")}
        return subprocess.Popen([os.environ["FUSELAB_PROGRAM"], *words], cwd=self.folder, text=True,
                                env=os.environ | variables | {"TMPDIR": str(self.folder / "tmp")},
                                stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)

    def kill_at_random(self, process):
        """Gives the last round that it announced. One kill in three falls while it starts."""
        log = ""
        if self.random.randrange(3):
            while (line := process.stderr.readline()) and not line.startswith("round"):
                log += line
            log += line
        time.sleep(self.random.uniform(0, 0.15))
        sent = self.random.choice([signal.SIGKILL] * 3 + [signal.SIGTERM, signal.SIGINT])
        process.send_signal(sent)
        with process:
            log += process.stderr.read()
        self.assertIn(process.returncode, (-sent, 130), log)
        return max(map(int, re.findall(r"(?m)^round (\d+)", log)), default=0)

    def stored_rounds(self, database):
        with closing(sqlite3.connect(database)) as connection:
            self.assertEqual(connection.execute("PRAGMA integrity_check").fetchall(), [("ok",)])
            if connection.execute("PRAGMA user_version").fetchone() == (0,):
                return []
            rounds = connection.execute("SELECT * FROM rounds ORDER BY run, round").fetchall()
            self.assertEqual(connection.execute("SELECT count(*) FROM blocks").fetchone(), (len(rounds),))
        self.assertEqual([row[:3] for row in rounds], [(1, 1, number + 1) for number in range(len(rounds))])
        return rounds

    def test_no_finished_round_is_lost(self):
        finished = 0
        for kill in range(KILLS):
            if kill % KILLS_OF_ONE_RUN == 0:
                database, before = self.folder / f"{kill}.db", []
            with ExitStack() as meanwhile:
                if before and self.random.randrange(2):  # a query that is left open in a pager
                    reader = meanwhile.enter_context(closing(sqlite3.connect(database)))
                    reader.execute("BEGIN").execute("SELECT * FROM blocks").fetchone()
                announced = self.kill_at_random(self.start(database))
            rounds = self.stored_rounds(database)
            self.assertGreaterEqual(len(rounds), announced)
            self.assertEqual(rounds[:len(before)], before)
            finished += len(rounds) - len(before)
            before = rounds
        self.assertGreater(finished, 0)

        last = self.start(self.folder / "last.db", "--max-blocks", "1")
        log = last.communicate()[1]
        self.assertEqual(last.returncode, 0, log)
        self.assertEqual(list((self.folder / "tmp").iterdir()), [])
        print(f"{KILLS} kills lost none of {finished} rounds")


if __name__ == "__main__":
    unittest.main()
