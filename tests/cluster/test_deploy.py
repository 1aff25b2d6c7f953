"""The files of deploy/, each through the best checker there is short of deploying it."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

import jsonschema
import pytest
import yaml

from tests.cluster.tools import free_port, service, wait_until

pytestmark = pytest.mark.cluster
ROOT, BIN = Path(__file__).parents[2], Path(sys.executable).parent
DEPLOY = ROOT / "deploy"


def check(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_shell_scripts():
    check("shellcheck", DEPLOY / "kgica.sbatch", ROOT / ".ci/cluster", *DEPLOY.glob("bin/*"))


def test_dockerfile():
    check(BIN / "hadolint", DEPLOY / "Dockerfile")
    assert "COPY deploy/bin/ /usr/local/bin/" in (DEPLOY / "Dockerfile").read_text()  # test_gateway runs these.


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
    assert "loginctl enable-linger" in unit.read_text()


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


def test_the_scheduler_answers_the_autoscaler_of_the_operator(tmp_path):
    cluster = next(yaml.safe_load_all((DEPLOY / "kubernetes/cluster.yaml").read_text()))
    [container] = cluster["spec"]["scheduler"]["spec"]["containers"]
    env, port = {each["name"]: each["value"] for each in container["env"]}, free_port()
    listen = ["--host", "127.0.0.1", "--port", 0, "--dashboard-address", f"127.0.0.1:{port}"]

    def get(path):
        with suppress(OSError):
            return urlopen(f"http://127.0.0.1:{port}{path}", timeout=30).read()

    with service(tmp_path, BIN / container["args"][0], *container["args"][1:], *listen, env=env):
        wait_until(lambda: get(container["readinessProbe"]["httpGet"]["path"]), tmp_path / "dask.log")
        assert json.loads(get("/api/v1/adaptive_target")) == {"workers": 0}


def test_snakemake_reruns_the_steps_of_a_changed_input(inputs, tmp_path):
    (tmp_path / "pools").mkdir()
    names = {"matrix.tsv": "expression.tsv", "first.txt": "pools/a.txt", "second.txt": "pools/b.txt"}
    for name in (*names, "promoters.fa", "matrices.jaspar"):
        shutil.copy(inputs / name, tmp_path / names.get(name, name))
    env = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "XDG_CACHE_HOME": str(tmp_path / "cache")}

    def run():
        """When each result was last written."""
        snakemake = [BIN.parent / "snakemake/bin/snakemake", "--snakefile", DEPLOY / "snakemake/Snakefile"]
        check(*snakemake, "--cores", 2, "--scheduler", "greedy", cwd=tmp_path, env=env)
        summaries = (tmp_path / "results").glob("*/[ab]/summary.json")
        return {"/".join(path.parts[-3:-1]): path.stat().st_mtime_ns for path in summaries}

    def order(pool):
        lines = (tmp_path / "results/rank" / pool / "ranking.tsv").read_text().splitlines()
        return [line.partition("\t")[0] for line in lines]

    before = run()
    assert order("b") != order("a")
    (tmp_path / "pools/b.txt").write_text((tmp_path / "pools/a.txt").read_text())
    after = run()
    assert len(before) == 4
    assert {name for name in before if after[name] != before[name]} == {"rank/b", "enrich/b"}
    assert order("b") == order("a")
