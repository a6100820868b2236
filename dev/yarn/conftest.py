"""A YARN and an HDFS for the whole run. dev/yarn-test sets the environment and the namespaces."""

import fcntl
import os
import socket
import struct
import subprocess
from pathlib import Path

import pyspark
import pytest

HERE = Path(__file__).resolve().parent
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.quick = f"{os.environ['QUICK_JVM']} -XX:-UsePerfData"
        class_path = f"{os.environ['HADOOP_CONF_DIR']}:{os.environ['HADOOP_JARS']}/*"
        self.java = [f"{os.environ['JAVA_HOME']}/bin/java", *self.quick.split(), "-cp", class_path]
        self.java += [f"-Djava.io.tmpdir={folder}", f"-Dtest.build.data={folder}"]

    def hdfs(self, *arguments):
        """Runs 'hdfs dfs' and gives its output."""
        command = [*self.java, "org.apache.hadoop.fs.FsShell", *arguments]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout

    def submit(self, mode, *arguments, settings=()):
        """Runs a job that must succeed, and gives what its driver printed on both streams."""
        options = f"{self.quick} -Duser.home={self.folder}"
        shared = {
            "spark.yarn.jars": f"local:{Path(pyspark.__file__).parent}/jars/*",
            "spark.yarn.appMasterEnv.SPARK_LOCAL_IP": "127.0.0.1",
            "spark.executorEnv.SPARK_LOCAL_IP": "127.0.0.1",
            "spark.yarn.appMasterEnv.PYSPARK_PYTHON": os.environ["PYSPARK_PYTHON"],
            "spark.yarn.maxAppAttempts": 1,
            "spark.yarn.scheduler.heartbeat.interval-ms": "500ms",
            "spark.yarn.am.extraJavaOptions": options,
            "spark.driver.extraJavaOptions": options,
            "spark.executor.extraJavaOptions": options,
            "spark.executor.cores": 2,
            "spark.ui.enabled": "false",
        }
        command = ["spark-submit", "--master", "yarn", "--deploy-mode", mode]
        for name, value in {**shared, **dict(settings)}.items():
            command += ["--conf", f"{name}={value}"]
        before = set(self._first_containers())
        done = subprocess.run(
            [*command, *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=420,
        )
        new = set(self._first_containers()) - before
        in_yarn = "".join(
            (each / name).read_text() for each in new for name in ("stdout", "stderr")
        )
        assert done.returncode == 0, done.stdout[-6000:] + in_yarn[-6000:]
        return in_yarn if mode == "cluster" else done.stdout

    def _first_containers(self):
        """The log folders of the application masters."""
        return self.folder.glob("**/*logDir*/application_*/container_*_000001")


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    if os.getppid() != 1:
        pytest.exit("Run these tests with dev/yarn-test, which makes their namespaces.")
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    socket.sethostname("localhost")
    running = Cluster(tmp_path_factory.mktemp("cluster"))
    command = [*running.java, "--add-opens=java.base/java.lang=ALL-UNNAMED", "-Xmx1g"]
    command += [HERE / "MiniCluster.java", HERE / "cluster.properties"]
    log = running.folder / "cluster.log"
    with (
        log.open("w") as errors,
        subprocess.Popen(
            [*command, os.environ["HADOOP_CONF_DIR"]],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        ) as process,
    ):
        assert "ready\n" in process.stdout, log.read_text()[-6000:]
        yield running
