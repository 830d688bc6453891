"""Java and Maven: the machine's own if they will do, or else conda-forge's."""

import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

from modstream_worker.stack.downloads import cached, conda_programs, run_installer

OLDEST_JAVA = 17
# A short-lived server beside busy workers: the optimising compiler costs more than it saves.
JAVA_OPTIONS = ("-Xms128m", "-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")


@cache
def java() -> Path:
    if installed := shutil.which("java"):
        banner = subprocess.run([installed, "-version"], capture_output=True, text=True).stderr
        version = re.search(r'version "(\d+)', banner)
        if version and int(version[1]) >= OLDEST_JAVA:
            return Path(installed).resolve()
    return (_fetched_tools() / "java").resolve()


def run_maven(pom: Path, *arguments: str) -> None:
    maven = shutil.which("mvn") or _fetched_tools() / "mvn"
    run_installer(
        "Maven",
        [maven, "--batch-mode", "--quiet", "-f", pom, *arguments],
        {"JAVA_HOME": str(java().parents[1])},
    )


def maven_jars(name: str, pom: str) -> Path:
    """A cached folder with the jars of everything that `pom` depends on."""

    def fetch(folder: Path) -> None:
        (folder / "pom.xml").write_text(pom)
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
        run_maven(folder / "pom.xml", goal, f"-DoutputDirectory={folder}")

    return cached(name, [pom], fetch)


def _fetched_tools() -> Path:
    return conda_programs("java", ["openjdk 21.*", "maven 3.9.*"])
