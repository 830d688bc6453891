import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.deploy.support import ROOT


def test_lock_pins_every_dependency_within_its_range():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [line for lines in project["optional-dependencies"].values() for line in lines]
    lines = (ROOT / "requirements.lock").read_text().splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    for wanted in map(Requirement, project["dependencies"] + extras):
        if wanted.name != project["name"]:
            name = canonicalize_name(wanted.name)
            versions = [exact.version for p in pins if p.name == name for exact in p.specifier]
            assert versions, f"{wanted} is not locked: run `make lock`"
            assert all(version in wanted.specifier for version in versions), wanted
