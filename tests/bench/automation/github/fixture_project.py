"""A git repository that holds a CMake project whose program is a worker, and a way to run fuselab beside it.

The worker does no work: it reports the time, kernel and token that its commit names, so no test depends on how
fast the machine is.
"""
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

FUSELAB = os.environ["FUSELAB_PROGRAM"]

CMAKE_LISTS = """cmake_minimum_required(VERSION 3.14)
project(fixture NONE)
"""

WORKER = """#!/bin/sh
while read -r request; do
    {first}
    case $request in
    *'"op":"load"'*) echo "{{\\"ok\\":true,\\"vocab\\":100,\\"devices\\":\\"${{DEVICE:-TEST0}}\\",\\"gpu\\":\\"${{CARD:-H100}}\\"}}" ;;
    *'"op":"time"'*) echo '{{"seconds":{seconds}}}' ;;
    *'"op":"census"'*) echo '{census}' ;;
    *'"op":"generate"'*) echo '{{"tokens":[1,2,{token},4]}}' ;;
    *) echo '{{"error":"unsupported"}}' ;;
    esac
done
"""

PROFILE = """model = "none"
prompt = 0
generate = 8
program = "worker.sh"
driver = "worker"
schedule = "launch"
checks = "tokens"
check_tokens = 4
"""


class Project:
    def __init__(self, folder, environment):
        self.folder = folder
        self.environment = environment
        folder.mkdir(parents=True)
        self.git("init", "--quiet", "--initial-branch=main")
        self.first = self.commit(parent=None)

    def git(self, *arguments):
        return subprocess.run(["git", "-C", self.folder, *arguments], env=self.environment, check=True,
                              capture_output=True, text=True).stdout.strip()

    def commit(self, parent="main", subject="Change", seconds=1.0, kernels=("norm",), token=3, cmake="", files=None,
               first=""):
        """A commit on top of `parent`. It moves main only when it is made on that. Its worker runs the shell
        line `first` before it answers each $request."""
        if parent is not None:
            self.git("checkout", "--quiet", parent)
        census = json.dumps({"launches": {kernel: 8 for kernel in kernels}})
        contents = {"CMakeLists.txt": CMAKE_LISTS + cmake,
                    "worker.sh": WORKER.format(seconds=seconds, census=census, token=token, first=first), **(files or {})}
        for name, text in contents.items():
            (self.folder / name).write_text(text)
        (self.folder / "worker.sh").chmod(0o755)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", subject)
        return self.git("rev-parse", "HEAD")


class ProjectTest(unittest.TestCase):
    """Gives each test a project, a profile, and a home, cache and database of its own."""

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name).resolve()
        (self.folder / "home").mkdir()
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder / "home"), "GIT_CONFIG_NOSYSTEM": "1",
                            "FUSELAB_LOCKS": str(self.folder), "FUSELAB_DB": str(self.folder / "runs.db"),
                            "GIT_AUTHOR_NAME": "test", "GIT_AUTHOR_EMAIL": "test@invalid",
                            "GIT_COMMITTER_NAME": "test", "GIT_COMMITTER_EMAIL": "test@invalid"}
        self.project = Project(self.folder / "project", self.environment)
        self.profile = self.folder / "gate.toml"
        self.profile.write_text(PROFILE)

    def start(self, *arguments, **variables):
        process = subprocess.Popen([FUSELAB, *map(str, arguments)], env={**self.environment, **variables}, text=True,
                                   cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def finish(self, process, status=0):
        """What it printed, as JSON where it is that. Its log is kept in self.log."""
        output, self.log = process.communicate()
        self.assertEqual(process.returncode, status, self.log + output)
        return json.loads(output) if output.startswith("{") else output
