"""The files of deploy/, each through the best checker there is short of deploying it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

pytestmark = pytest.mark.cluster
ROOT, BIN = Path(__file__).parents[2], Path(sys.executable).parent
DEPLOY = ROOT / "deploy"


def check(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_shell_scripts():
    check("shellcheck", DEPLOY / "kgica.sbatch", ROOT / ".ci/cluster")


def test_dockerfile():
    check(BIN / "hadolint", DEPLOY / "Dockerfile")


def test_apptainer_definition():
    sections = dict(re.findall(r"^%(\w+)\n(.*?)(?=^%|\Z)", (DEPLOY / "kgica.def").read_text(), re.M | re.S))
    assert all((ROOT / source).exists() for source in sections.pop("files").split()[::2])
    assert sections.keys() == {"post", "environment", "runscript", "test"}
    for script in sections.values():
        check("shellcheck", "--shell=sh", "-", input=script)


def test_systemd_units(tmp_path):
    shutil.copytree(DEPLOY / "systemd", tmp_path, dirs_exist_ok=True)
    unit = tmp_path / "kgica.service"
    unit.write_text(unit.read_text().replace("%h/kgica/.venv/bin", str(BIN)))
    # An unknown key is only a warning.
    assert "kgica" not in check("systemd-analyze", "verify", unit, tmp_path / "kgica.timer")


def test_scrontab_options(slurm, tmp_path):
    options = re.findall(r"^#SCRON (.*)", (DEPLOY / "scrontab").read_text(), re.M)
    assert "to start at" in check("sbatch", "--test-only", *options, "--wrap=true", env=os.environ | slurm)


def strict(schema, folder):
    """The operator's schema with its references filled in and unknown keys refused."""
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        if name.startswith("io.k8s"):
            return {}  # kubernetes-validate checks these parts.
        return strict(yaml.safe_load((folder / "templates.yaml").read_text())["definitions"][name], folder)
    closed = {"additionalProperties": False} if "properties" in schema else {}
    return {key: strict(value, folder) for key, value in schema.items()} | closed


def test_kubernetes_manifests(tmp_path):
    folder = BIN.parent / "schemas/dask_kubernetes/operator/customresources"
    plain = []
    for manifest in (each for file in DEPLOY.glob("kubernetes/*") for each in yaml.safe_load_all(file.read_text())):
        if not manifest["kind"].startswith("Dask"):
            plain.append(manifest)
            continue
        [version] = yaml.safe_load((folder / f"{manifest['kind'].lower()}.yaml").read_text())["spec"]["versions"]
        jsonschema.validate({"spec": manifest["spec"]}, strict(version["schema"]["openAPIV3Schema"], folder))
        if manifest["kind"] == "DaskCluster":
            worker, scheduler = manifest["spec"]["worker"], manifest["spec"]["scheduler"]
            parts = [("Pod", worker["spec"]), ("Pod", scheduler["spec"]), ("Service", scheduler["service"])]
            plain += [
                {"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}, "spec": spec} for kind, spec in parts
            ]
    (tmp_path / "all.yaml").write_text(yaml.safe_dump_all(plain))
    assert check(BIN / "kubernetes-validate", "--strict", tmp_path / "all.yaml").count("passed for resource") == 5
