"""The example jobs under the spark-submit that PySpark ships."""

import subprocess


def test_a_job_prints_its_own_lines_only(root, tmp_path):
    command = ["spark-submit", root / "examples/target/examples.jar", "ring"]
    output = subprocess.check_output(command, cwd=tmp_path, stderr=subprocess.STDOUT, text=True)
    # Before that, spark-submit itself speaks.
    lines = output[output.index("Starting Spark") :].splitlines()
    assert lines[1:] == [f"rank {rank} received {[(rank - 1) % 8] * 8}" for rank in range(8)]
