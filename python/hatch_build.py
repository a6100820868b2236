"""Puts the jar into wheels and source archives, building it with Maven if need be."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

INSIDE = "spark_collectives/spark-mc2-all.jar"


class JarHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        packed = Path(self.root) / "src" / INSIDE
        jar = packed if packed.exists() else self._built_jar()
        build_data["force_include"][str(jar)] = (
            f"src/{INSIDE}" if self.target_name == "sdist" else INSIDE
        )

    def _built_jar(self) -> Path:
        project = Path(self.root).parent
        if not (project / "pom.xml").exists():
            raise RuntimeError("The jar's sources are missing: build from the whole repository.")
        jar = project / f"spark-mc2/target/spark-mc2-{self.metadata.version}-all.jar"
        sources = [project / "pom.xml"]
        for module in [*project.glob("collectives-*"), *project.glob("spark-*")]:
            sources += [*module.glob("pom.xml"), *module.glob("src/**/*")]
        if jar.exists() and all(each.stat().st_mtime <= jar.stat().st_mtime for each in sources):
            return jar
        maven = shutil.which("mvn")
        if maven is None:
            raise RuntimeError("Building the jar needs Maven and a JDK 17; mvn is not on the PATH.")
        command = [maven, "--batch-mode", "--quiet", "-Pquick", "package"]
        subprocess.run([*command, "-pl", "spark-mc2", "--also-make"], cwd=project, check=True)
        jar.touch()
        return jar
