"""The package carries the licences of what its jar bundles."""

import subprocess
import sys
import tarfile
import zipfile
from importlib.metadata import distribution

import spark_collectives


def files_in(archive, folder):
    with zipfile.ZipFile(archive) as opened:
        names = [name for name in opened.namelist() if folder in name and not name.endswith("/")]
        return {name.split(folder)[1]: opened.read(name) for name in names}


def notices_in_the_jar():
    notices = files_in(spark_collectives.jar_path(), "META-INF/third-party/")
    assert b"oneDNN" in notices["README.md"]
    return notices


def test_the_installed_wheel_has_the_jars_notices():
    installed = distribution("spark-collectives")
    found = {
        file.name: file.read_binary()
        for file in installed.files
        if file.match("*.dist-info/licenses/third-party/*")
    }
    assert found == notices_in_the_jar()
    assert set(installed.metadata.get_all("License-File")) == {f"third-party/{n}" for n in found}


def test_a_wheel_built_from_the_source_archive_has_them_too(root, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--directory", tmp_path, "--target"]
    subprocess.run([*build, "sdist"], cwd=root / "python", check=True)
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as archive:
        archive.extractall(tmp_path / "unpacked", filter="data")
    subprocess.run([*build, "wheel"], cwd=next(tmp_path.glob("unpacked/*")), check=True)
    wheel = next(tmp_path.glob("*.whl"))
    assert files_in(wheel, ".dist-info/licenses/third-party/") == notices_in_the_jar()
