"""Triton from NVIDIA's wheel, with a Python of its own.

The Python backend needs a shared libpython and numpy 1, which the user's Python may not have. So
it gets conda-forge's Python, which borrows modstream and its dependencies from the user's.
"""

import os
import platform
import shutil
import sys
from importlib import metadata, util
from pathlib import Path

import modstream
from modstream_worker.stack.downloads import cached, conda_install, run_installer
from modstream_worker.stack.sandbox import Command, StackError

PACKAGES = ("nvidia-pytriton==0.7.0", "numpy==1.26.4")
NEWEST_PYTHON = (3, 12)  # the last with numpy 1
OLDEST_GLIBC = (2, 35)

# The backend ignores PYTHONPATH, but runs .pth files. Byte code must stay out of the model
# repository, where Triton would take it for a new model and load again.
_START_UP = (
    "import os, sys; sys.pycache_prefix = os.path.join(sys.prefix, 'pycache'); "
    "sys.path += filter(None, os.environ.get('BORROWED_PATH', '').split(os.pathsep))\n"
)


def install_triton() -> tuple[Path, dict[str, str]]:
    """The folder with Triton's `bin` and `backends`, and the variables that it needs."""
    _check_machine()
    use_gpu = bool(shutil.which("nvidia-smi") and util.find_spec("torch"))
    python = "{}.{}".format(*min(sys.version_info[:2], NEWEST_PYTHON))
    # Compiled packages cannot be borrowed from a newer Python, so they are installed again.
    dependencies = _dependencies(use_gpu) if sys.version_info[:2] > NEWEST_PYTHON else []
    prefix = cached(
        "triton",
        [python, _START_UP, *PACKAGES, *dependencies],
        lambda folder: _install(folder, python, dependencies),
    )
    server = _site_packages(prefix, python) / "pytriton/tritonserver"
    library = str(Path(modstream.__file__).parents[1])
    environment = {
        "PATH": os.pathsep.join([str(prefix / "bin"), *os.get_exec_path()]),
        "LD_LIBRARY_PATH": os.pathsep.join(
            filter(None, [str(prefix / "lib"), os.environ.get("LD_LIBRARY_PATH")])
        ),
        "BORROWED_PATH": os.pathsep.join([library] if dependencies else [library, *sys.path]),
    }
    if not use_gpu:
        environment["CUDA_VISIBLE_DEVICES"] = ""
    return server, environment


def _check_machine() -> None:
    library, version = platform.libc_ver()
    if library != "glibc" or tuple(map(int, version.split("."))) < OLDEST_GLIBC:
        raise StackError(
            "NVIDIA's Triton needs Linux with glibc 2.35 or later (Ubuntu 22.04, Debian 12);"
            " elsewhere use deploy/compose.yaml"
        )


def _dependencies(use_gpu: bool) -> list[str]:
    required = [line for line in metadata.requires("modstream") or [] if "extra ==" not in line]
    return [*required, "torch"] if use_gpu else required


def _site_packages(prefix: Path, python: str) -> Path:
    return prefix / f"lib/python{python}/site-packages"


def _install(prefix: Path, python: str, dependencies: list[str]) -> None:
    conda_install([f"python {python}.*", "pip"], prefix)
    _pip_install(prefix, "--no-deps", *PACKAGES)
    if dependencies:
        _pip_install(prefix, "numpy<2", *dependencies)
    packages = _site_packages(prefix, python)
    (packages / "modstream.pth").write_text(_START_UP)
    server = packages / "pytriton/tritonserver"
    stub = server / "python_backend_stubs" / python / "triton_python_backend_stub"
    shutil.copy(stub, server / "backends/python")


def _pip_install(prefix: Path, *arguments: str) -> None:
    pip: Command = [prefix / "bin/python", "-I", "-m", "pip", "install", "--only-binary=:all:"]
    run_installer("pip", [*pip, *arguments], {"PIP_REQUIRE_VIRTUALENV": "false"})
