"""edgeopt as pip installs it: from a wheel or a git URL, and with only what it declares."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import distribution, distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from support.web import CHROMIUM

ROOT = Path(__file__).parents[2]
LIBRARIES = Path(sysconfig.get_path("purelib"))
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation", "--quiet"]
ONLY_LOOPBACK = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]


def run(*command, **how):
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, **how)
    assert done.returncode == 0, done.stderr
    return done.stdout


def libraries_of(environment):
    return next(environment.glob("lib/python*/site-packages"))


def install(source, environment):
    """pip and the builder are ours, and only for this step."""
    venv.create(environment, symlinks=True)
    pip = [environment / "bin" / "python", "-m", "pip", "install", "--ignore-installed"]
    run(*pip, *OFFLINE, "--no-compile", source, env=os.environ | {"PYTHONPATH": str(LIBRARIES)})
    return environment


def dependencies(package, extras=("",)):
    for each in map(Requirement, package.requires or []):
        if not each.marker or any(each.marker.evaluate({"extra": extra}) for extra in extras):
            yield (found := distribution(each.name))
            yield from dependencies(found, ("", *each.extras))


def lend_dependencies(environment):
    """Ours stand in for a registry's, but only those that the package asks for."""
    [installed] = distributions(path=[str(there := libraries_of(environment))])
    packages = {each.name: each for each in dependencies(installed)}.values()
    for name in {file.parts[0] for each in packages for file in each.files} - {".."}:
        (there / name).symlink_to(LIBRARIES / name)


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(folder): path.read_bytes() for path in paths}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("installed")


@pytest.fixture(scope="module")
def from_a_wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, "--wheel-dir", folder, ROOT)
    return install(next(folder.glob("*.whl")), folder / "wheel")


def test_a_git_url_and_a_wheel_install_the_same_files_and_all_of_them(folder, from_a_wheel):
    """The repository is made of the files as they are now, committed or not."""
    run("git", "init", "--bare", repository := folder / "edgeopt.git")
    git = ["git", "--git-dir", repository, "--work-tree", ROOT]
    run(*git, "add", "--all", cwd=ROOT)
    run(*git, "-c", "user.name=a", "-c", "user.email=a@b", "commit", "--no-gpg-sign", "-m", "All")
    from_git = install(f"git+{repository.as_uri()}", folder / "git")
    one, other = (files_in(libraries_of(each) / "edgeopt") for each in (from_git, from_a_wheel))
    assert [name for name in one.keys() | other.keys() if one.get(name) != other.get(name)] == []
    listed = run(*git, "ls-files", "edgeopt", "kernels", "migrations", cwd=ROOT).splitlines()
    assert {Path(name.removeprefix("edgeopt/")) for name in listed} <= one.keys()


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_the_demo_and_its_page_run_elsewhere_with_no_network(from_a_wheel, tmp_path):
    """Where the kernel allows no network of our own, the browser still tells of any request."""
    lend_dependencies(from_a_wheel)
    trial = subprocess.run(["env", *ONLY_LOOPBACK, "true"], capture_output=True)
    visit = [sys.executable, "-m", "support.demo_visit", from_a_wheel / "bin" / "edgeopt"]
    ours = {"PYTHONPATH": f"{ROOT}:{ROOT / 'tests'}:{ROOT / 'benchmarks'}"}
    command = visit if trial.returncode else ONLY_LOOPBACK + visit
    seen = json.loads(run(*command, cwd=tmp_path, env=os.environ | ours))
    assert seen["recommendations"] > 0
    assert {"/", "/machines/lathe1", "/machines/mill2"} <= {*seen["pages"]}
    assert {".js", ".css"} <= {Path(path).suffix for path in seen["loaded"]}
