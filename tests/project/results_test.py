"""The pages in results/ are just what the program writes from the databases beside them, which name nothing local."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

RESULTS = Path(__file__).resolve().parents[2] / "results"
DATABASES = sorted(RESULTS.glob("*/runs.db"))


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


class Results(unittest.TestCase):
    def test_the_pages_are_written_from_the_databases(self):
        with tempfile.TemporaryDirectory() as scratch:
            def fuselab(*words):
                return subprocess.run([os.environ["FUSELAB_PROGRAM"], *words], check=True, stdout=subprocess.PIPE).stdout

            written = Path(scratch) / "results"
            copies = [shutil.copy(file, Path(scratch) / f"{file.parent.name}.db") for file in DATABASES]
            fuselab("report", "-o", written, "--db", copies[0], *(f"--with={copy}" for copy in copies[1:]))
            for summary in RESULTS.glob("*/run-*-summary.md"):
                run = summary.name.split("-")[1]
                text = fuselab("summary", run, "--db", Path(scratch) / f"{summary.parent.name}.db")
                (written / summary.relative_to(RESULTS)).write_bytes(text)
            for record in RESULTS.glob("*/*.json"):
                run = str(json.loads(record.read_bytes())["run"])
                text = fuselab("show", run, "--format", "json", "--db", Path(scratch) / f"{record.parent.name}.db")
                (written / record.relative_to(RESULTS)).write_bytes(text)

            kept = {name: text for name, text in contents(RESULTS).items() if "runs.db" not in name}
            self.assertEqual(sorted(kept), sorted(contents(written)))
            self.assertEqual([name for name, text in contents(written).items() if text != kept[name]], [])

    def test_no_database_holds_a_local_path_or_a_host(self):
        self.assertTrue(DATABASES)
        for file in DATABASES:
            self.assertEqual(re.findall(rb'/(?:home|root|tmp|dev/shm|opt|var)/\w+|"host":', file.read_bytes()), [], file)


if __name__ == "__main__":
    unittest.main()
