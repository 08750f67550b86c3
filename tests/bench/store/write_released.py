"""Has this version write released/VERSION.db, with a row in every table, and the JSON that it shows of it.

    unshare --map-root-user --uts sh -c 'hostname example; python3 -B tests/bench/store/write_released.py build'

It needs a build with the tests. The GPU and GitHub are the tests' stand-ins.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = Path(sys.argv[1]).resolve()

WORKER = """while read -r request; do
    case $request in
    *'"op":"load"'*) echo '{"ok":true,"devices":"CUDA0"}' ;;
    *'"prompt":64'*) [ -z "$CRASH" ] || exit 9; echo '{"seconds":0.2}' ;;
    *'"op":"time"'*) echo '{"seconds":0.1}' ;;
    *) echo '{"error":"unsupported"}' ;;
    esac
done
"""

RUNS = [
    (0, "add-rms-norm -m synth:tiny:q4_0 -dev CPU -t 1 -p 8 -n 4 -ub 16 --check-tokens 4 --max-blocks 2 --delta 50"),
    (1, "--patch worker:./worker.sh --patch-env CRASH=1 -m model --control control -p 64 -n 8 --title Übung"),
    (0, "--patch cmd:true --max-blocks 2"),
]


def write(prefix):
    for part in ("bin", "lib", "share", "tests/scripted_nvidia"):  # so that no path of this checkout is stored
        shutil.copytree(BUILD / part, prefix / part)
    os.environ["FUSELAB_PROGRAM"] = str(prefix / "bin/fuselab")
    sys.path.append(str(HERE.parent / "automation/github"))
    from watch_test import WatchTest

    lab = WatchTest()
    lab.setUp()
    lab.open_pull(token=9)
    for _ in range(2):  # the second visit finds the pull request idle
        lab.watch(sandbox=False)
    (lab.folder / "worker.sh").write_text("#!/bin/sh\n" + WORKER)
    (lab.folder / "worker.sh").chmod(0o755)
    for status, flags in RUNS:
        lab.finish(lab.start("run", *flags.split(), LD_LIBRARY_PATH=str(prefix / "tests/scripted_nvidia")), status)

    shown = [json.loads(lab.start("show", run, "--format", "json").communicate()[0]) for (run,) in lab.query("SELECT id FROM runs")]
    version = shown[0]["machine"]["fuselab"]
    (HERE / f"released/{version}.json").write_text("[" + ",\n".join(json.dumps(run) for run in shown) + "]\n")
    shutil.copy(lab.folder / "runs.db", HERE / f"released/{version}.db")
    lab.doCleanups()


with tempfile.TemporaryDirectory() as scratch:
    write(Path(scratch))
