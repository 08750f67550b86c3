"""Configuring builds what the nvcc at hand can build, and says what it leaves out."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

MODULES = Path(__file__).resolve().parents[2] / "cmake"
UP_TO_HOPPER = "compute_75 compute_80 compute_86 compute_89 compute_90"


class CudaTargets(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def program(self, name, script):
        path = self.folder / name
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def machine(self, cards, version="12.4", known=UP_TO_HOPPER, compiling="true"):
        self.program("nvidia-smi", f"printf '%s\\n' {cards}" if cards else "echo 'driver 5.5 is not loaded'; exit 9")
        self.program("nvcc", f"""case $1 in
            --version) echo 'Cuda compilation tools, release {version}, V{version}.89' ;;
            --list-gpu-arch) printf '%s\\n' {known} ;;
            *) {compiling} ;;
            esac""")

    def cmake(self, script):
        """Runs a script, and gives its messages on one line."""
        path = self.folder / "script.cmake"
        path.write_text(f"cmake_minimum_required(VERSION 3.25)\n{script}\n")
        result = subprocess.run([os.environ.get("CMAKE", "cmake"), "-P", path], capture_output=True, text=True,
                                env={"PATH": f"{self.folder}:{os.environ['PATH']}"})
        self.assertEqual(result.returncode, 0, result.stderr)
        return " ".join(result.stderr.split())

    def architectures(self):
        return self.cmake(f'include("{MODULES}/CudaTargets.cmake")\n'
                          'fuselab_cuda_architectures(nvcc chosen)\nmessage("<${chosen}>")')

    def configure(self):
        return self.cmake(f'set(FUSELAB_CUDA ON)\nset(CMAKE_CUDA_COMPILER nvcc)\ninclude("{MODULES}/Cuda.cmake")\n'
                          'message("<${FUSELAB_HAS_CUDA}>")')

    def test_each_card_that_nvcc_knows_gets_its_own_code(self):
        self.machine("8.6 9.0 8.6 12.1", "13.0", UP_TO_HOPPER + " compute_120 compute_121")
        self.assertEqual(self.architectures(), "<86-real;90a-real;121-real>")

    def test_a_card_newer_than_nvcc_gets_code_for_its_driver_to_compile(self):
        self.machine("12.0 8.9")
        messages = self.architectures()
        self.assertIn("<80-virtual;89-real>", messages)
        self.assertIn("does not know this machine's sm_120 card", messages)

    def test_a_card_that_is_too_old_is_named(self):
        self.machine("7.5 8.6")
        messages = self.architectures()
        self.assertIn("<86-real>", messages)
        self.assertIn("not built for this machine's sm_75 card", messages)

    def test_no_driver_means_hopper(self):
        self.machine("")
        self.assertEqual(self.architectures(), "<90a-real>")

    def test_an_old_nvcc_leaves_cuda_out(self):
        self.machine("9.0", "11.8")
        messages = self.configure()
        self.assertIn("<OFF>", messages)
        self.assertIn("is version 11.8, and 12.4 or newer is needed", messages)

    def test_a_host_compiler_that_nvcc_rejects_leaves_cuda_out(self):
        self.machine("8.9", compiling="echo 'unsupported GNU version' >&2; exit 1")
        messages = self.configure()
        self.assertIn("<OFF>", messages)
        self.assertIn("unsupported GNU version", messages)


if __name__ == "__main__":
    unittest.main()
