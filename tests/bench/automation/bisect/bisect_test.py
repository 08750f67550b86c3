"""fuselab bisect, on a real repository."""
import unittest

from fixture_project import ProjectTest

UNBUILDABLE = {"cmake": 'message(FATAL_ERROR "half done")'}


class Bisect(ProjectTest):
    def line(self, *changes):
        return [self.project.commit(subject=f"Step {index}", **change) for index, change in enumerate(changes)]

    def bisect(self, *flags, ends=None, status=0):
        return self.finish(self.start("bisect", *(ends or (self.project.first, "main")), "--repo", self.project.folder,
                                      "--profile", self.profile, "--format", "json", *flags), status)

    def test_finds_lost_speed_past_a_commit_that_does_not_build(self):
        slow = {"seconds": 1.04}
        commits = self.line({"seconds": 1.004}, slow, UNBUILDABLE, slow, slow)
        found = self.bisect()
        self.assertEqual((found["symptom"], found["commit"], found["confirmed"]), ("lost speed in tg8", commits[1], True))
        self.assertIn((commits[2], "skipped"), [(step["commit"], step["mark"]) for step in found["steps"]])

    def test_finds_a_kernel_that_stopped_firing(self):
        unfused = {"kernels": ["plain"]}
        commits = self.line({}, unfused, unfused)
        self.assertEqual(self.bisect("--expect-fires", "norm")["commit"], commits[1])

    def test_names_every_suspect_when_a_broken_check_hides_behind_a_skip(self):
        commits = self.line(UNBUILDABLE, {"token": 9})
        found = self.bisect(status=3)
        self.assertEqual((found["symptom"], found["commit"]), ("broke the tokens check", None))
        self.assertEqual([suspect["commit"] for suspect in found["suspects"]], commits)

    def test_too_few_rounds_are_not_taken_for_no_loss(self):
        self.line({"seconds": 2.0})
        self.assertIn("Undecided", self.bisect("--max-blocks", "1", "--format", "text", status=3))

    def test_blames_nobody_without_a_loss_and_refuses_ends_in_the_wrong_order(self):
        self.line({})
        self.assertEqual(self.bisect(status=3)["suspects"], [])
        self.bisect(ends=("main", self.project.first), status=2)
        self.assertIn("does not come before", self.log)


if __name__ == "__main__":
    unittest.main()
