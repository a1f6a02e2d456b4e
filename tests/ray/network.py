"""Real Ray nodes on one machine, each in its own network, mount and process namespaces.

They share a bridge that leads nowhere else. Each has its own scratch disk and cannot see the head's `private` folder.
A node's namespaces last as long as a pipe from this process, so nothing survives it.
"""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HEAD = "10.77.0.1"
ADDRESS = f"{HEAD}:6379"
ROOT = Path(__file__).parents[2]

_HOLD = "import signal, sys; signal.signal(signal.SIGCHLD, signal.SIG_IGN); print(flush=True); sys.stdin.read()"
# With its look-up of an outside address switched off, Ray refuses to join a cluster and has to be told its own address.
_RAY = (
    "import sys, ray._private.ray_constants as constants, ray._private.services as services;"
    "ip = sys.argv.pop(1); constants.ENABLE_RAY_CLUSTER = True;"
    "services.node_ip_address_from_perspective = lambda *_: ip;"
    "from ray.scripts.scripts import main; main()"
)
_NO_OUTSIDE_CONTACTS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "UV_OFFLINE": "1",
}
# A slow machine must not look like a fault, and it is for Emberline's heartbeats to notice a silent node.
_PATIENT = {
    "RAY_raylet_start_wait_time_s": "300",
    "RAY_agent_register_timeout_ms": "300000",
    "RAY_worker_register_timeout_seconds": "300",
    "RAY_health_check_failure_threshold": "20",
    "RAY_memory_monitor_refresh_ms": "0",
}


class Namespaces:
    def __init__(self, environment):
        self.environment = environment
        unshare = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        self._holder = subprocess.Popen(
            [*unshare, sys.executable, "-Sc", _HOLD], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.pid = self._holder.pid
        if not self._holder.stdout.readline():
            raise RuntimeError("The Ray tests need Linux, and the right to make namespaces (root).")
        self.run("ip", "link", "set", "lo", "up")

    def start(self, *command, cwd=ROOT, env=(), **options):
        spaces = f"/proc/{self.pid}/ns"
        enter = ["nsenter", f"--net={spaces}/net", f"--mount={spaces}/mnt", f"--pid={spaces}/pid_for_children"]
        command = [*enter, "env", f"--chdir={cwd}", *map(str, command)]
        return subprocess.Popen(command, env=self.environment | dict(env), **options)

    def run(self, *command, **options):
        """The command's output, which goes by a file because daemons would hold a pipe open."""
        with tempfile.TemporaryFile("w+") as log:
            code = self.start(*command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options).wait()
            log.seek(0)
            output = log.read()
        assert code == 0, f"{command} exited with {code}:\n{output}"
        return output

    def kill(self):
        """Kills every process at once, as a power cut would."""
        self._holder.stdin.close()
        self._holder.stdout.close()
        self._holder.wait()


class Node(Namespaces):
    def __init__(self, network, number):
        super().__init__(network.environment)
        self.ip = f"10.77.0.{number}"
        self._network = network
        self.usable = True
        self._port = f"port{number}"
        for folder in network.scratch, network.private, network.root / "ray":
            self.run("mount", "-t", "tmpfs", "tmpfs", folder)
        switch = network.switch
        ends = [self._port, "netns", str(switch.pid), "type", "veth", "peer", "eth0", "netns", str(self.pid)]
        subprocess.run(["ip", "link", "add", *ends], env=self.environment, check=True)
        switch.run("ip", "link", "set", self._port, "master", "bridge0", "up")
        self.run("ip", "address", "add", f"{self.ip}/24", "dev", "eth0")
        self.run("ip", "link", "set", "eth0", "up")

    def ray(self, *arguments, **options):
        return self.run(sys.executable, "-c", _RAY, self.ip, *arguments, **options)

    def start_ray(self, cpus, rack=None, dashboard=False, gpus=0):
        role = (
            ["--head", "--port=6379", f"--include-dashboard={dashboard}"]
            if self.ip == HEAD
            else [f"--address={ADDRESS}"]
        )
        resources = [
            f"--num-cpus={cpus}",
            f"--num-gpus={gpus}",
            f"--memory={cpus * 2**31}",
            "--object-store-memory=80000000",
        ]
        labels = [f"--labels=rack={rack}"] if rack else []
        self.ray("start", *role, f"--node-ip-address={self.ip}", "--disable-usage-stats", *resources, *labels)
        return self

    def kill(self):
        self.usable = False
        super().kill()

    def cut_off(self):
        """Its packets vanish, and nobody is told."""
        self._network.switch.run("ip", "link", "set", self._port, "nomaster")

    def reconnect(self):
        self._network.switch.run("ip", "link", "set", self._port, "master", "bridge0")

    def drain(self, node_id):
        self.usable = False
        self.ray(
            "drain-node",
            f"--address={ADDRESS}",
            f"--node-id={node_id}",
            "--reason=DRAIN_NODE_REASON_PREEMPTION",
            "--reason-message=test",
        )

    def scratch_files(self):
        return self.run("find", self._network.scratch, "-mindepth", "1").split()


class Network:
    def __init__(self):
        self.root = Path(tempfile.mkdtemp(prefix="ray", dir="/tmp"))  # short, because Ray puts sockets in it
        self.scratch, self.private, self.shared = (self.root / name for name in ("scratch", "private", "shared"))
        for folder in self.scratch, self.private, self.shared, self.root / "ray":
            folder.mkdir()
        (self.root / "ray_bootstrap_config.yaml").write_text("{}")  # or the head probes for cloud metadata services
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(("RAY_", "SPARK_"))}
        self.environment = (
            inherited
            | _NO_OUTSIDE_CONTACTS
            | _PATIENT
            | {
                "HOME": str(self.root),
                "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}:/usr/sbin",
                "RAY_TMPDIR": str(self.root / "ray"),
                "RAY_AUTH_TOKEN": secrets.token_hex(32),
                "RAY_AUTH_MODE": "token",
                "SPARK_LOCAL_DIRS": str(self.scratch),
            }
        )
        self.nodes = []
        self.switch = Namespaces(self.environment)
        self.switch.run("ip", "link", "add", "bridge0", "up", "type", "bridge")

    def add_node(self):
        self.nodes.append(Node(self, len(self.nodes) + 1))
        return self.nodes[-1]

    @property
    def usable(self):
        return [node for node in self.nodes if node.usable]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for namespaces in *self.nodes, self.switch:
            namespaces.kill()
        shutil.rmtree(self.root, ignore_errors=True)
