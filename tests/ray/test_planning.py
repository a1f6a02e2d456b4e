"""What can be checked of the Ray backend without a cluster."""

import importlib
import sys
from importlib import metadata

import pytest

from emberline.cluster.agent.spec import AgentSpec, Invitation
from emberline.cluster.launchers.ray.actor import AgentActor
from emberline.cluster.launchers.ray.plan import ExecutorTarget, RayNode, host_identity
from emberline.cluster.masters import open_launcher
from emberline.config.setting import Settings
from emberline.errors import SettingError
from emberline.executor import modules
from emberline.rpc import Credentials

GIB = 2**30
NODES = [
    RayNode(f"id{n}", f"10.0.0.{n}", f"name{n}", None, cpus, 4 * GIB * cpus) for n, cpus in enumerate([8, 1, 4, 0])
]
DYNAMIC = {"spark.dynamicAllocation.enabled": "true"}


@pytest.mark.parametrize(
    ("settings", "held", "slots"),
    [
        ({}, 0, [8, 1, 4]),
        ({"spark.cores.max": "7"}, 0, [3, 1, 3]),
        ({"spark.cores.max": "7"}, 6, [1]),
        ({"spark.cores.max": "7"}, 7, []),
        ({"spark.executor.instances": "3", "spark.executor.cores": "4"}, 0, [7, 1, 4]),
        ({"spark.executor.memory": "8g"}, 0, [4, 2]),
        (DYNAMIC, 0, []),
        (DYNAMIC | {"spark.dynamicAllocation.minExecutors": "2"}, 0, [8]),
        (DYNAMIC | {"spark.executor.instances": "9", "spark.dynamicAllocation.maxExecutors": "10"}, 0, [8, 2]),
    ],
)
def test_cpus_are_divided_among_nodes(settings, held, slots):
    grants = ExecutorTarget(Settings(settings)).divide(NODES, held)
    assert [grant.slots for grant in sorted(grants)] == slots


def test_an_executor_gets_its_cpus_share_of_three_quarters_of_the_memory():
    grants = ExecutorTarget(Settings({"spark.cores.max": "4"})).divide(NODES, 0)
    assert {grant.executor_memory for grant in grants} == {3 * GIB}


def test_nodes_on_one_machine_are_different_hosts():
    node = NODES[0]
    assert host_identity(node, NODES, ()) == ("10.0.0.0", ("name0",))
    assert host_identity(node, [node, node._replace(id="twin", ip="10.0.0.9")], ()) == ("10.0.0.0", ())
    assert host_identity(node, [node, node._replace(id="twin")], ()) == ("node-id0", ())
    assert host_identity(node, NODES, {"10.0.0.0"}) == ("node-id0", ())


def test_without_ray_the_error_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setenv("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    with pytest.raises(SettingError, match=r"pip install 'emberline\[ray\]'"):
        open_launcher(Settings({"spark.master": "ray"}))


@pytest.mark.parametrize("files", [{}, {"spark.ssl.rpc.certChain": "absent.pem", "spark.ssl.rpc.privateKey": "absent"}])
def test_tls_without_its_files_is_refused_before_ray_is_touched(monkeypatch, files):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(SettingError, match="PEM files"):
        open_launcher(Settings({"spark.master": "ray", "spark.ssl.rpc.enabled": "true"} | files))


def test_a_node_with_another_version_of_emberline_says_so(tmp_path):
    invitation = Invitation(str(tmp_path / "driver"), Credentials.generate(), {}, sys.version_info[:2])
    ending = AgentActor().run(AgentSpec(invitation, "agent", "host", 1, GIB, "", None), "0.0.0")
    assert ending.set_up_fault
    assert ending.reason == f"it has Emberline {metadata.version('emberline')}, and the driver has 0.0.0"


@pytest.fixture
def project(tmp_path, monkeypatch):
    files = {
        "orchard/__init__.py": "from orchard.trees import KINDS",
        "orchard/trees.py": "import pkgutil; KINDS = pkgutil.get_data('orchard', 'kinds.txt')",
        "orchard/kinds.txt": "pear",
        "orchard/.env": "hidden",
        "orchard/huge.bin": "x" * (modules.MAX_DATA_FILE_BYTES + 1),
        "loose/code.py": "",
        "loose/data.csv": "",
    }
    for name, text in files.items():
        (tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "project" / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path / "project")
    return tmp_path / "project"


def test_a_local_package_travels_with_its_small_data_files(project, tmp_path, monkeypatch):
    files = modules.gather("orchard")
    assert sorted(files) == ["orchard/__init__.py", "orchard/kinds.txt", "orchard/trees.py"]
    assert list(modules.gather("loose")) == ["loose/code.py"]
    sys.path.remove(str(project))
    finder = modules.DriverModules(str(tmp_path / "node"), {"orchard": files}.get)
    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path, finder])
    assert importlib.import_module("orchard").KINDS == b"pear"
    del sys.modules["orchard"], sys.modules["orchard.trees"]
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("vineyard")


@pytest.mark.parametrize("name", ["json", "sys", "pytest", "absent", "orchard.trees", "../project"])
def test_nothing_else_travels(project, name):
    assert modules.gather(name) is None


def test_a_package_that_is_too_large_is_an_error_with_a_remedy(project, monkeypatch):
    monkeypatch.setattr(modules, "MAX_PACKAGE_BYTES", 10)
    with pytest.raises(OSError, match="addPyFile"):
        modules.gather("orchard")


def test_a_tasks_cpus_are_kept_on_one_node():
    target = ExecutorTarget(Settings({"spark.task.cpus": "3", "spark.cores.max": "7"}))
    assert [(grant.node.id, grant.slots) for grant in target.divide(NODES, 0)] == [("id2", 3), ("id0", 4)]
    with pytest.raises(SettingError, match="may take only 2"):
        ExecutorTarget(Settings({"spark.task.cpus": "3", "spark.executor.instances": "2"}))


@pytest.mark.parametrize(
    ("settings", "gpus"),
    [
        ({}, [0, 0, 0]),
        ({"spark.task.resource.gpu.amount": "0.5"}, [1, 8]),
        ({"spark.executor.resource.gpu.amount": "2"}, [2]),
        ({"spark.executor.resource.gpu.amount": "1", "spark.executor.cores": "2"}, [1, 4]),
    ],
)
def test_gpus_are_taken_only_as_asked(settings, gpus):
    nodes = [node._replace(free_gpus=count) for node, count in zip(NODES, [8, 0, 1, 0], strict=True)]
    assert [grant.gpus for grant in ExecutorTarget(Settings(settings)).divide(nodes, 0)] == gpus
