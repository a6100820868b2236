"""JVM programs under the spark-submit that PySpark ships. They need 'mvn install' first."""

import os
import shutil
import subprocess

import pytest

from spark_collectives import __version__, jar_path

QUICK = os.environ.get("SPARK_SUBMIT_OPTS", "")


def run(*command, cwd):
    # --packages must find everything in the local Maven repository.
    environment = {**os.environ, "DEFAULT_ARTIFACT_REPOSITORY": cwd.as_uri()}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr[-5000:]
    return done.stdout


def submit(*arguments, cwd):
    settings = [f"spark.{where}.extraJavaOptions={QUICK}" for where in ("driver", "executor")]
    settings += [f"spark.jars.ivy={cwd}/ivy", "spark.ui.enabled=false"]
    options = [word for setting in settings for word in ("--conf", setting)]
    return run("spark-submit", "--master", "local-cluster[1,2,1024]", *options, *arguments, cwd=cwd)


@pytest.mark.parametrize(
    ("module", "main", "unused", "expected"),
    [
        ("spark-collectives", "Sum", "Product", "INT64[1] [45]"),
        ("spark-mc2", "Product", "Sum", "oneDNN 18, cost 1.0"),
    ],
)
def test_a_separate_maven_project(root, tmp_path, module, main, unused, expected):
    ignore = shutil.ignore_patterns(f"{unused}.java")
    project = shutil.copytree(root / "tests/cluster/consumer", tmp_path / "job", ignore=ignore)
    properties = [f"-Dmodule={module}", f"-Dmodule.version={__version__}"]
    run("mvn", "--batch-mode", "--quiet", *properties, "compile", "jar:jar", cwd=project)
    job = ["--class", f"consumer.{main}", "target/consumer-1.jar"]
    package = f"io.sparkcollectives:{module}:{__version__}"
    assert expected in submit("--packages", package, *job, cwd=project)
    if module == "spark-mc2":
        assert expected in submit("--jars", jar_path(), *job, cwd=project)
    for kind in ("sources", "javadoc"):
        assert (root / f"{module}/target/{module}-{__version__}-{kind}.jar").exists()


def test_a_job_reads_reports_and_writes(root, tmp_path):
    (tmp_path / "points.csv").write_text("x;y\n0,5;1\n1,5;1\n9;5\n")
    jar = root / "examples/target/examples.jar"
    output = submit(jar, "kmeans", "--k=2", "--input=points.csv", "--output=out", cwd=tmp_path)
    assert "iteration   1: cost" in output
    assert "cost 0.50000000, sizes" in output
    (written,) = (tmp_path / "out").glob("*.csv")
    values = [float(line.split(",")[2]) for line in written.read_text().splitlines()[1:]]
    assert sorted(values) == [1, 1, 5, 9]


def test_spark_shell_keeps_a_builder_beside_what_a_closure_captures(tmp_path):
    (tmp_path / "lines.scala").write_text(
        "import io.sparkcollectives.distributed.Collectives\n"
        "val gang = Collectives.on(sc.parallelize(1 to 4, 2)); val step = 21L\n"
        'println("total " + gang.run[Long]((comm, items) => comm.sum(step)))\n'
    )
    shell = f"spark-shell --master 'local[2]' --conf spark.ui.enabled=false --jars '{jar_path()}'"
    assert "total 42" in run("sh", "-c", f"{shell} < lines.scala", cwd=tmp_path)
