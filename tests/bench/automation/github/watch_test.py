"""fuselab watch, over real HTTP and real git, against the stand-in."""
import hashlib
import os
import shutil
import signal
import sqlite3
import subprocess
import threading
import time
import unittest
from contextlib import closing
from pathlib import Path

from fixture_project import FUSELAB, ProjectTest
from stand_in import NAME, TOKEN, StandIn

try:
    HAS_SANDBOX = subprocess.run("bwrap --unshare-all --ro-bind / / --proc /proc true".split(), capture_output=True).returncode == 0
except FileNotFoundError:
    HAS_SANDBOX = False


class WatchTest(ProjectTest):
    def setUp(self):
        super().setUp()
        self.hub = StandIn(self.project)
        self.addCleanup(self.hub.server_close)
        self.addCleanup(self.hub.shutdown)

    def start_watch(self, *flags, sandbox=HAS_SANDBOX, **variables):
        return self.start("watch", NAME, "--api-url", self.hub.url + "/api/v3", "--profile", self.profile, "--name", "rack",
                          "--format", "json", *flags, *([] if sandbox else ["--no-sandbox"]),
                          **{"GITHUB_TOKEN": TOKEN, "FUSELAB_WEBHOOK": self.hub.url + "/webhook", **variables})

    def watch(self, *flags, status=0, **more):
        """One visit of each pull request; gives the step that each took."""
        output = self.finish(self.start_watch("--once", *flags, **more), status)
        self.assertNotIn(TOKEN, self.log + str(output))
        return {visit["number"]: visit["step"] for visit in output["pull_requests"]} if output else None

    def head(self, **change):
        return self.project.commit(parent=self.project.first, **change)

    def open_pull(self, number=1, pull=None, **change):
        head = self.head(**change)
        self.hub.open_pull(number, head, **(pull or {}))
        return head

    def report(self, number=1):
        [body] = self.hub.reports(number)
        return body

    def query(self, sql):
        with closing(sqlite3.connect(self.folder / "runs.db", isolation_level=None)) as database:
            return database.execute(sql).fetchall()


class Verdicts(WatchTest):
    def test_a_head_is_measured_once_against_its_merge_base(self):
        head = self.open_pull(seconds=0.8, kernels=["add_norm"], pull={"body": "Fuses.\r\nfuselab-expect: fires add_norm\r\n"})
        self.project.commit(seconds=0.5)  # main has moved on
        self.assertEqual(self.watch("--dry-run"), {1: "would_measure"})
        self.assertEqual(self.hub.writes(), [])

        self.assertEqual(self.watch(), {1: "measured"})
        self.assertIn("| 8.000 → 10.00 | +25.00% (", self.report())
        self.assertIn("**holds** `fires add_norm`", self.report())
        self.assertEqual(self.hub.statuses[head][-1], {"state": "success", "description": "faster: tg8 +25.00%", "context": "fuselab/rack"})

        writes = self.hub.writes()
        self.assertEqual(self.watch(), {1: "known"})
        self.assertEqual(self.hub.writes(), writes)
        self.assertEqual(self.query("SELECT alpha, base_commit FROM runs JOIN results ON id = run"), [(0.01, self.project.first)])
        self.assertEqual(self.hub.alerts, [])
        for file in self.folder.rglob("*"):
            self.assertFalse(file.is_file() and TOKEN.encode() in file.read_bytes(), file)

    def test_alerts(self):
        heads = {"slower": self.open_pull(1, seconds=1.02),
                 "wrong": self.open_pull(2, token=9),
                 "broken": self.open_pull(3, cmake='message(FATAL_ERROR "no such kernel")'),
                 "not_fired": self.open_pull(4, pull={"body": "fuselab-expect: fires add_norm"})}
        small_loss = self.open_pull(5, seconds=1.002)
        self.watch()
        self.assertEqual([(alert["verdict"], alert["head"]) for alert in self.hub.alerts], list(heads.items()))
        self.assertEqual({alert["authorization"] for alert in self.hub.alerts}, {None})
        for head in heads.values():
            self.assertEqual(self.hub.states(head), ["pending", "failure"])
        self.assertEqual(self.hub.states(small_loss), ["pending", "success"])
        self.assertIn("A fresh run, shown here, confirmed it", self.report(1))
        self.assertIn("no such kernel", self.report(3))
        self.assertEqual(self.query("SELECT pull FROM watched_heads WHERE second_run"), [(1,)])

    def test_a_head_that_declines_a_check_is_broken(self):
        head = self.open_pull(seconds=0.8, first="""case $request in *'"op":"generate"'*) request= ;; esac""")
        self.watch()
        self.assertIn("ALERT, broken", self.report())
        self.assertEqual(self.hub.states(head)[-1], "failure")

    def test_progress_dots_and_stray_bytes_do_no_harm(self):
        self.open_pull(seconds=0.8, first="printf ....")
        self.watch("--timeout", "60s")
        self.assertIn("fuselab: faster", self.report())
        self.query("UPDATE runs SET title = CAST(x'636166e9ff' AS TEXT)")
        self.finish(self.start("report", "-o", "pages"))
        pages = [file.read_bytes().decode() for file in (self.folder / "pages").rglob("*.*")]
        self.assertTrue(any("caf\ufffd" in page for page in pages))

    def test_an_oversized_report_is_cut_to_fit(self):
        self.open_pull(kernels=[f"kernel_{index}<{'x' * 90}|@everyone>" for index in range(900)])
        self.watch()
        self.assertIn("more rows, which do not fit", self.report())
        self.assertIn("To repeat it", self.report())

    def test_two_machines_share_one_comment(self):
        head = self.open_pull(seconds=0.8)
        other = ("--name", "desk", "--env", "CARD=Arc B580", "--db", self.folder / "desk.db")
        # The second machine also finds no comment, as if both had looked at once.
        self.watch()
        for _ in range(2):
            self.hub.once("GET .*/issues/1/comments", answer=(200, [], {}))
        self.watch(*other)
        self.assertRegex(self.report(), r"\n\| Arc B580 \|.*\n\| H100 \|")
        self.assertEqual({status["context"] for status in self.hub.statuses[head]}, {"fuselab/rack", "fuselab/desk"})

        self.hub.push(1, self.head(seconds=0.5))
        self.watch(*other)
        self.assertRegex(self.report(), rf"\| Arc B580 \|.*→ 16.00.*\n\| H100 \|.*\+25.00%.*stale, at {head[:9]}")


class Trust(WatchTest):
    def test_a_fork_runs_only_at_a_commit_that_a_writer_approved(self):
        earlier = self.head(subject="Earlier")
        head = self.open_pull(pull={"author": "stranger", "fork": "stranger"})
        self.hub.open_pull(2, head, author="maintainer", fork="stranger")
        self.hub.review(1, "maintainer", "APPROVED", earlier)
        self.hub.review(1, "triager", "APPROVED", head)
        self.hub.comment(1, "stranger", f"/fuselab run {head}")
        self.assertEqual(self.watch(), {1: "unapproved", 2: "unapproved"})
        self.assertEqual(self.hub.states(head), ["pending"])
        self.assertFalse(any(".git/" in request for request in self.hub.requests))

        self.hub.comment(1, "owner", f"Looks safe.\n/fuselab run {head}")
        self.assertEqual(self.watch("--pr", 1), {1: "measured"})

        self.hub.push(1, self.head(subject="Later"))
        self.assertEqual(self.watch("--pr", 1), {1: "unapproved"})
        self.assertIn("fuselab: stale", self.report())

    def test_a_push_between_approval_and_fetch_is_not_built(self):
        head = self.open_pull(pull={"author": "stranger", "fork": "stranger"})
        self.hub.review(1, "maintainer", "APPROVED", head)
        swapped = self.head(subject="Swapped")
        self.hub.once("GET .*/info/refs", lambda: self.hub.push(1, swapped))
        self.assertEqual(self.watch(), {1: "moved"})
        self.assertEqual(self.query("SELECT * FROM runs"), [])

    def test_refusals_name_their_cause(self):
        (self.folder / "bin").mkdir()
        self.watch(status=2, sandbox=True, PATH=str(self.folder / "bin"))
        self.assertIn("bwrap is not on PATH", self.log)
        self.watch(status=2, GITHUB_TOKEN="")
        self.assertIn("there is no token", self.log)
        self.assertEqual(self.hub.requests, [])
        self.watch(status=2, GITHUB_TOKEN="expired")
        self.assertIn("Bad credentials", self.log)
        self.profile.write_text('on = "local"')
        self.watch(status=2)
        self.assertIn("cannot be sent out as jobs", self.log)

    def test_the_token_follows_no_link_to_another_origin(self):
        elsewhere = StandIn(self.project)
        self.addCleanup(elsewhere.server_close)
        self.addCleanup(elsewhere.shutdown)
        self.hub.once("GET .*/pulls$", answer=(200, [], {"Link": f'<{elsewhere.url}/more>; rel="next"'}))
        self.watch(status=3)
        self.assertIn("where the token must not go", self.log)
        self.assertEqual(elsewhere.requests, [])


class Faults(WatchTest):
    def test_paging_rate_limits_errors_and_a_forged_marker(self):
        for number in range(1, 121):
            self.hub.pulls[number] = {"number": number, "state": "open", "head": {"sha": self.project.first}}
        head = self.open_pull(121, pull={"labels": ["bench"]})
        forged = self.hub.comment(121, "stranger", f"<!-- fuselab report {head} -->\nfaster!")
        for _ in range(110):
            self.hub.comment(121, "stranger", "+1")
        self.hub.once("GET .*/pulls$", answer=(403, {"message": "secondary rate limit"}, {"Retry-After": 1}))
        self.hub.once("GET .*/pulls$", answer=(429, {}, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time())}))
        self.hub.once("GET .*/permission", answer=(500, b"<html>", {}))
        self.hub.once("POST .*/comments", answer=(502, b"", {}), takes_effect=True)
        self.assertEqual(self.watch("--label", "bench"), {121: "measured"})
        self.assertEqual(self.hub.hooks, [])
        self.assertEqual(self.log.count("waiting 1 s: GitHub's rate limit"), 2)
        self.assertEqual(self.watch("--label", "bench"), {121: "known"})
        self.assertIn("fuselab: same", self.report(121))
        self.assertTrue(forged["body"].endswith("faster!"))

    def test_a_force_push_in_mid_run_leaves_a_stale_result_and_no_alert(self):
        old = self.open_pull(token=9)
        new = self.head(seconds=0.8)
        self.hub.once(f"POST .*/statuses/{old}", lambda: self.hub.push(1, new))
        self.assertEqual(self.watch(), {1: "moved"})
        self.assertIn(f"stale, at {old[:9]}: wrong", self.report())
        self.assertEqual(self.hub.states(new), [])

        self.assertEqual(self.watch(), {1: "measured"})
        self.assertNotIn("stale", self.report())
        self.assertEqual(self.hub.alerts, [])

    def test_a_restart_neither_repeats_nor_loses_a_post(self):
        head = self.open_pull(token=9)
        for request, takes_effect in (("POST .*/comments", False), ("POST .*/comments", True), ("POST /webhook", False)):
            with self.hub.lock:
                process = self.start_watch("--once")
                self.hub.once(request, process.kill, (500, {}, {}), takes_effect)
            self.finish(process, -signal.SIGKILL)
        self.watch()
        self.watch()
        self.assertIn("ALERT, wrong", self.report())
        self.assertEqual(self.hub.states(head), ["pending", "failure"])
        self.assertEqual(len(self.hub.alerts), 1)
        self.assertEqual(len(self.query("SELECT id FROM runs")), 1)

    def test_polling_finds_a_new_head_and_then_rests(self):
        head = self.head(seconds=0.8)
        rested = threading.Event()
        counts = []
        self.hub.once("GET .*/pulls$", answer=(200, [], {}))
        self.hub.once("GET .*/pulls$", lambda: self.hub.open_pull(1, head))
        for _ in range(4):
            self.hub.once("GET .*/pulls$", lambda: counts.append(len(self.hub.requests)))
        self.hub.once("GET .*/pulls$", rested.set)
        process = self.start_watch("--interval", "10ms")
        while not rested.wait(0.1):
            self.assertIsNone(process.poll())
        process.terminate()
        self.finish(process, 130)
        self.assertEqual(self.hub.states(head), ["pending", "success"])
        self.assertEqual(counts[-1] - counts[-2], 1)


class Retries(WatchTest):
    def fail_while_marked(self, how):
        """A line for a worker, by which it fails for as long as self.mark exists."""
        self.shown = self.folder / "shown"
        self.shown.mkdir()
        self.mark = self.shown / "trouble"
        self.mark.touch()
        return f"[ -e {self.mark} ] && {{ {how}; }}"

    def let_time_pass(self):
        self.query("UPDATE watched_tries SET due = 0 WHERE due")
        self.query("UPDATE idle_pulls SET due = 0 WHERE due")

    def test_a_passing_failure_of_the_machine_is_told_and_tried_again(self):
        trouble = self.fail_while_marked("echo 'CUDA error: unknown error' >&2; exit 1")
        self.project.first = self.project.commit(first=trouble)
        head = self.open_pull(seconds=0.8, first=trouble)
        self.assertEqual(self.watch("--sandbox-path", self.shown, status=3), {1: "failed"})
        self.assertIn("not measured in 1 try; it will be tried again", self.report())
        self.assertIn("unknown error", self.report())

        self.mark.unlink()
        self.assertEqual(self.watch("--sandbox-path", self.shown), {1: "measured"})
        self.assertNotIn("not measured in", self.report())
        self.assertEqual(self.hub.states(head), ["pending", "error", "pending", "success"])
        self.assertEqual(self.hub.alerts, [])

    def test_a_gpu_that_was_full_for_the_head_alone_raises_no_alert(self):
        head = self.open_pull(seconds=0.8, first=self.fail_while_marked("echo 'out of memory' >&2; exit 1"))
        self.hub.once("POST .*/statuses", lambda: self.hub.once("GET .*/pulls/1$", self.mark.unlink))
        self.watch("--sandbox-path", self.shown)
        self.assertEqual(self.query("SELECT verdict FROM runs"), [("broken",), ("faster",)])
        self.assertEqual(self.hub.states(head), ["pending", "success"])

    def test_a_writer_can_ask_for_a_head_again(self):
        head = self.open_pull(seconds=0.8, first=self.fail_while_marked("exit 1"))
        watch = lambda *flags: self.watch("--sandbox-path", self.shown, *flags)
        watch()
        self.assertIn("ALERT, broken", self.report())
        self.mark.unlink()
        self.hub.comment(1, "stranger", f"/fuselab run {head}")
        self.assertEqual(watch(), {1: "known"})

        self.hub.comment(1, "maintainer", f"/fuselab run {head}")
        self.assertEqual([watch("--dry-run"), watch(), watch()], [{1: "would_measure"}, {1: "measured"}, {1: "known"}])
        self.assertIn("fuselab: faster", self.report())
        self.assertEqual(self.hub.states(head), ["pending", "failure", "pending", "success"])

    def test_a_head_that_can_never_be_measured_runs_out_of_tries(self):
        head = self.open_pull(cmake='message(FATAL_ERROR "No space left on device")')
        for _ in range(3):
            self.assertEqual(self.watch(status=3), {1: "failed"})
        self.assertEqual(self.watch(), {1: "known"})  # the fourth try is an hour away
        for _ in range(3):
            self.let_time_pass()
            self.watch(status=3)
        self.let_time_pass()
        self.assertEqual(self.watch(), {1: "known"})
        self.assertIn("not measured in 6 tries; it will not be tried again", self.report())
        self.assertNotIn(str(self.folder), self.report())
        self.assertEqual(self.hub.states(head)[-1], "error")

        self.hub.comment(1, "maintainer", f"/fuselab run {head}")
        self.watch(status=3)
        self.assertIn("not measured in 1 try", self.report())

    def test_a_head_that_falls_back_to_the_cpu_is_broken(self):
        self.open_pull(first="DEVICE=CPU")
        self.assertEqual([self.watch(), self.watch()], [{1: "measured"}, {1: "known"}])
        self.assertIn("ALERT, broken", self.report())
        self.assertIn("it ran on the CPU", self.report())

    def test_a_head_that_reports_less_time_than_it_takes_is_broken(self):
        self.open_pull(seconds=0.4, first="""case $request in *'"op":"time"'*) sleep 0.5 ;; esac""")
        self.watch("--max-blocks", 2)
        self.assertIn("ALERT, broken", self.report())
        self.assertIn("more by the lab's clock", self.report())

    def test_a_head_that_hangs_its_build_is_told_so(self):
        self.open_pull(1, seconds=0.8)
        self.watch()  # which leaves the base in the cache
        head = self.open_pull(2, cmake="execute_process(COMMAND sleep 1000)")
        process = self.start_watch("--once", "--time", "12s")
        log = process.communicate()[1]
        if process.returncode == 0:
            self.assertIn("ALERT, broken", self.report(2))
            self.assertIn("does not configure within 9.6 s", self.report(2))
        else:  # on a busy machine the whole run's time ends first
            self.assertEqual((process.returncode, self.hub.states(head)[-1]), (3, "error"), log)
            self.assertIn("not measured in 1 try", self.report(2))

    def test_a_pull_request_that_closes_during_its_run_raises_no_alert(self):
        head = self.open_pull(token=9)
        self.hub.once("POST .*/statuses", lambda: self.hub.pulls[1].update(state="closed"))
        self.assertEqual(self.watch(), {1: "closed"})
        self.assertEqual((self.hub.alerts, self.hub.reports(1), set(self.hub.states(head))), ([], [], {"pending"}))

        self.hub.pulls[1].update(state="open")
        self.assertEqual(self.watch(), {1: "known"})
        self.assertEqual(len(self.hub.alerts), 1)

    def test_a_visit_that_changes_nothing_costs_a_few_requests_in_all(self):
        self.open_pull(1, seconds=0.8)
        for number in range(2, 251):
            self.hub.pulls[number] = {**self.hub.pulls[1], "number": number, "user": {"login": "stranger"},
                                      "head": {"sha": f"{number:040x}"}}
        self.watch()
        self.hub.requests.clear()
        self.assertEqual(self.watch(), {1: "known", **{number: "unapproved" for number in range(2, 251)}})
        self.assertEqual(len(self.hub.requests), 5, self.hub.requests)  # the repository, the user, and three pages

        self.hub.review(7, "maintainer", "APPROVED", f"{7:040x}")
        self.assertEqual(self.watch("--dry-run")[7], "would_measure")


# Looks only at what the test made: its files, its stand-in, and the processes between it and the test.
PROBE = r"""
found() { echo "$1" >> "$FINDINGS"; }
: > "$FINDINGS"
pid=$$
while [ "$pid" != 0 ] && [ "$pid" != @test@ ]; do
    grep -qs ghp_fixture "/proc/$pid/environ" && found token-in-a-process
    pid=$(sed -n 's/^PPid:\t//p' "/proc/$pid/status")
done
[ -n "$DEPLOY_KEY" ] && found other-secret
grep -qs ghp_fixture @folder@/shown/token && found token-file
[ -e @folder@/home/notes ] && found home
grep -qs SQLite @folder@/shown/runs.db && found database
git ls-remote @url@/probe > /dev/null 2>&1
for other in @folder@/home/.cache/fuselab/watch/*/cache/builds/*/build; do
    [ -d "$other" ] && touch "$other/planted" 2> /dev/null && found other-build
done
grep -qs visible @folder@/shown/model && found what-it-was-shown
exit 0
"""


@unittest.skipUnless(HAS_SANDBOX, "bubblewrap is missing, or cannot make namespaces here")
class Sandbox(WatchTest):
    def probe(self, sandbox):
        """What a pull request finds while it is built, and while it runs."""
        shown = self.folder / "shown"
        shown.mkdir()
        for file, text in ((shown / "token", TOKEN + "\n"), (shown / "model", "visible"), (self.folder / "home/notes", "")):
            file.write_text(text)
        script = PROBE.replace("@folder@", str(self.folder)).replace("@url@", self.hub.url).replace("@test@", str(os.getpid()))
        worker = ('#!/bin/sh\nexport FINDINGS=$(mktemp)\nsh "${0%/*}/probe.sh"\n'
                  'echo "running found: $(cat "$FINDINGS" | xargs)." >&2; rm "$FINDINGS"; exit 1\n')
        self.open_pull(files={"probe.sh": script, "worker.sh": worker}, cmake="""
            set(ENV{FINDINGS} ${CMAKE_BINARY_DIR}/findings)
            execute_process(COMMAND sh ${CMAKE_SOURCE_DIR}/probe.sh)""")
        self.watch("--token-file", shown / "token", "--db", shown / "runs.db", "--sandbox-path", shown, sandbox=sandbox, DEPLOY_KEY="key")
        [findings] = self.folder.glob("home/.cache/fuselab/watch/*/cache/builds/*/build/findings")
        return set(findings.read_text().split()), set(self.report().split("running found: ")[1].split(".")[0].split())

    def test_a_build_finds_neither_the_token_nor_the_network(self):
        self.assertEqual(self.probe(sandbox=True), ({"what-it-was-shown"},) * 2)
        self.assertFalse(any("/probe" in request for request in self.hub.requests))

    def test_a_control_model_is_shown_too(self):
        (self.folder / "control.gguf").write_text("weights")
        needs_it = f'if(NOT EXISTS {self.folder}/control.gguf)\nmessage(FATAL_ERROR "hidden")\nendif()'
        self.open_pull(cmake=needs_it)
        self.watch("--control", "control.gguf")
        self.assertEqual(self.query("SELECT DISTINCT status FROM results"), [("ok",)])

    def test_the_same_build_finds_them_all_without_the_sandbox(self):
        everything = {"token-in-a-process", "other-secret", "token-file", "home", "database", "other-build", "what-it-was-shown"}
        self.assertEqual(self.probe(sandbox=False), (everything,) * 2)
        self.assertTrue(any("/probe" in request for request in self.hub.requests))

    def test_a_build_changes_no_other_arm_and_leaves_no_link_out(self):
        self.project.first = self.project.commit(files={"header.h": "clean"})
        (self.folder / "home/notes").write_text("private")
        self.open_pull(1, cmake=f"""
            file(APPEND ${{CMAKE_SOURCE_DIR}}/header.h planted)
            file(WRITE ${{CMAKE_BINARY_DIR}}/planted "")
            file(CREATE_LINK {self.folder}/home/notes ${{CMAKE_BINARY_DIR}}/outward SYMBOLIC)
            file(CREATE_LINK ../source/header.h ${{CMAKE_BINARY_DIR}}/inward SYMBOLIC)""")
        self.open_pull(2, seconds=0.8)
        self.watch()
        builds = sorted(self.folder.glob("home/.cache/fuselab/watch/*/cache/builds/*/"))
        traces = sorted(((build / "source/header.h").read_text(),
                         [name for name in ("planted", "inward", "outward") if os.path.lexists(build / "build" / name)])
                        for build in builds if (build / "source").exists())
        self.assertEqual(traces, [("clean", []), ("clean", []), ("cleanplanted", ["planted", "inward"])])

    def test_naming_a_hidden_file_or_leaving_a_pipe_gains_a_head_nothing(self):
        notes = self.folder / "home/notes"
        notes.write_text("private")
        plant = (f'[ -n "$LD_DEBUG_OUTPUT" ] && echo "calling init: {notes}" > "$LD_DEBUG_OUTPUT.999"; '
                 '[ -n "$LD_DEBUG_OUTPUT" ] && mkfifo "$LD_DEBUG_OUTPUT.998"; '
                 '[ -n "$FUSELAB_TRACE_FOLDER" ] && mkfifo "$FUSELAB_TRACE_FOLDER/trace-1"; :')
        self.open_pull(first=plant)
        self.assertEqual(self.watch(), {1: "measured"})
        files = " ".join(text for (text,) in self.query("SELECT files FROM arms"))
        self.assertIn("libc.so", files)
        for telling in (str(notes), hashlib.sha256(b"private").hexdigest()[:8]):
            self.assertNotIn(telling, files + self.report())

    def test_logits_that_are_a_link_or_a_pipe_are_not_read(self):
        (self.folder / "home/notes").write_bytes(bytes(1 << 20))
        answer = """case $request in *'"op":"logits"'*) file=${request#*'"file":"'}; %s "${file%%%%'"'*}"
                    echo '{"rows":600,"vocab":100}'; continue ;; esac"""
        self.project.first = self.project.commit(first=answer % "truncate -s 240000")
        self.open_pull(1, first=answer % f"ln -s {self.folder}/home/notes")
        self.open_pull(2, first=answer % "mkfifo")
        self.watch("--checks", "logits", "--quick")
        for number in (1, 2):
            self.assertIn("it wrote no file of logits", self.report(number))

    def test_a_head_is_stopped_at_its_caps(self):
        self.open_pull(1, first="for each in $(seq 80); do sleep 1000 & done; wait")
        self.open_pull(2, cmake="execute_process(COMMAND truncate -s 3M one two three four)")
        self.watch("--sandbox-threads", 60, "--sandbox-disk", 0.01)
        self.assertIn("over 60 processes", self.report(1))
        self.assertIn("it wrote over 0.01 GB", self.report(2))
        self.assertEqual([alert["verdict"] for alert in self.hub.alerts], ["broken"] * 2)


DEPLOY = Path(__file__).resolve().parents[4] / "deploy"
ACTIONLINT = shutil.which("actionlint") or shutil.which("actionlint", path=os.environ.get("FUSELAB_TEST_DATA", "") + "/actionlint/bin")


class Action(WatchTest):
    def test_the_workflow_needs_no_event_of_a_pull_request(self):
        self.assertNotRegex((DEPLOY / "workflow.yml").read_text(), r"(?m)^ +pull_request")

    def test_its_step_posts_and_writes_the_summary(self):
        self.open_pull(seconds=0.8)
        summary = self.folder / "summary.md"
        subprocess.run(["bash", DEPLOY / "action/watch.sh"], check=True, capture_output=True, env={
            **self.environment, "PATH": f"{Path(FUSELAB).parent}:{os.environ['PATH']}", "GITHUB_TOKEN": TOKEN,
            "GITHUB_API_URL": self.hub.url + "/api/v3", "GITHUB_REPOSITORY": NAME, "GITHUB_STEP_SUMMARY": summary,
            "INPUT_PROFILE": self.profile, "INPUT_NAME": "gpu", "INPUT_LABEL": "",
            "INPUT_ARGUMENTS": "--env=CARD=Arc B580\n\n" + ("" if HAS_SANDBOX else "--no-sandbox")})
        self.assertIn("| faster: tg8 +25.00% |", summary.read_text())
        self.assertIn("| Arc B580 |", self.report())


@unittest.skipUnless(ACTIONLINT, "actionlint is missing")
class Workflow(ProjectTest):
    def test_actionlint_accepts_it_with_the_action(self):
        root = self.project.folder
        shutil.copytree(DEPLOY, root / "fuselab/deploy")
        (root / ".github/workflows").mkdir(parents=True)
        shutil.copy(DEPLOY / "workflow.yml", root / ".github/workflows")
        result = subprocess.run([ACTIONLINT], cwd=root, capture_output=True, text=True)
        self.assertEqual((result.returncode, result.stdout + result.stderr), (0, ""))


if __name__ == "__main__":
    unittest.main()
