"""The prompt kernel overlaps its steps on Hopper. Where the compiler cannot, it only remarks on it, and an eighth of the speed is gone."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[4]


class TensorCores(unittest.TestCase):
    def test_no_step_waits_for_the_one_before(self):
        with tempfile.TemporaryDirectory() as scratch:
            compiled = subprocess.run(
                [os.environ["NVCC"], "-std=c++20", "-O3", "-DNDEBUG", "-fmad=false", "--expt-relaxed-constexpr", "-Xptxas=-v",
                 "-gencode=arch=compute_90a,code=sm_90a", "-cubin", "-I", ROOT, "-o", Path(scratch) / "kernels.cubin",
                 ROOT / "engine/backends/cuda/kernels/mat_mul_q.cu"],
                check=True, capture_output=True, text=True)
        self.assertIn("mul_mat_q", compiled.stderr)
        self.assertEqual([line for line in compiled.stderr.splitlines() if "serialized" in line], [])


if __name__ == "__main__":
    unittest.main()
