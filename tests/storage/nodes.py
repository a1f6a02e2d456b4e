"""Real block managers and servers in one process, around a dictionary that plays the driver."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

from emberline.config.setting import Settings
from emberline.events.values import Level, TaskMetrics
from emberline.records.frozen import freeze
from emberline.rpc import Credentials, Listener
from emberline.shuffle.access import Shuffles
from emberline.storage.client import Client
from emberline.storage.folder import HostFolder
from emberline.storage.manager import BlockManager
from emberline.storage.master import DRIVER, Node
from emberline.storage.memory import MemoryPool
from emberline.storage.server import serve_blocks, serve_files

# Deserialized, so that sizes stay as they are and packing does not put off eviction.
MEMORY = Level(use_disk=False, use_memory=True, deserialized=True)
DISK = Level(use_disk=True, use_memory=False)
BOTH = Level(use_disk=True, use_memory=True, deserialized=True)


def partition(chunks):
    """Chunks of `CHUNK` bytes each."""
    return [range(n * 1000, (n + 1) * 1000) for n in range(1, chunks + 1)]


CHUNK = freeze(partition(1)[0]).size


def records(chunks):
    return [record for chunk in chunks for record in chunk]


def never():
    raise AssertionError("the partition was computed")


class Cluster(ExitStack):
    def __init__(self, root):
        super().__init__()
        self.root = root
        self.credentials = Credentials.generate()
        self.executors = {}
        self.agents = {}
        self.held = {}
        self.outputs = {}
        self.status_requests = 0

    def listen(self, handler):
        return self.enter_context(Listener(("127.0.0.1", 0), self.credentials, handler))

    def add(self, executor_id, host="a", pool=10**9, rack=None, settings=()):
        settings = Settings({"spark.memory.fraction": "1", **dict(settings)})
        self.executors[executor_id] = Executor(self, executor_id, host, rack, pool, settings)
        return self.executors[executor_id]

    def holders(self, block):
        return sorted(self.held.get(block, ()))


class Executor:
    """A block manager with its servers, which is also its own link to the driver."""

    def __init__(self, cluster, executor_id, host, rack, pool, settings):
        self.cluster = cluster
        self.path = Path(cluster.root, host)
        self.folder = HostFolder(str(self.path))
        if host not in cluster.agents:
            cluster.agents[host] = cluster.listen(partial(serve_files, self.folder))
        self.client = Client(cluster.credentials, settings)
        cluster.callback(self.client.close)
        self.pool = MemoryPool(pool, settings)
        self.blocks = BlockManager(executor_id, host, rack, self.folder, self.pool, settings, self, self.client)
        self.shuffles = Shuffles(executor_id, host, self.folder, settings, self, self.client)
        self.server = cluster.listen(partial(serve_blocks, self.blocks))
        agent = None if executor_id == DRIVER else cluster.agents[host].address
        self.node = Node(executor_id, host, self.server.address, agent, rack)
        self.reports = []
        self.metrics = TaskMetrics()

    def open(self, block, level, compute=never):
        return self.blocks.get_or_compute(block, level, compute, 1, self.metrics)

    def run(self, block, level, chunks=None):
        """One task that reads the whole block."""
        self.metrics = TaskMetrics()
        result = records(self.open(block, level, never if chunks is None else lambda: chunks))
        self.blocks.end_task(interrupted=False)
        return result

    @property
    def source(self):
        return self.metrics.block_reads[-1].source

    @property
    def in_memory(self):
        return sorted(self.blocks.local.memory.blocks)

    @property
    def files(self):
        return sorted(path for path in self.path.rglob("*") if path.is_file())

    def locations(self, block):
        ids = self.cluster.holders(block) + [DRIVER] * block.startswith("broadcast")
        return [self.cluster.executors[name].node for name in ids]

    def peers(self):
        return [other.node for name, other in self.cluster.executors.items() if other is not self and name != DRIVER]

    def report(self, statuses):
        self.reports += statuses
        for status in statuses:
            holders = self.cluster.held.setdefault(status.block, set())
            (holders.add if status.memory_bytes or status.disk_bytes else holders.discard)(self.node.executor_id)

    def map_statuses(self, shuffle_id):
        self.cluster.status_requests += 1
        return self.cluster.outputs[shuffle_id]

    def agent_address(self, host):
        return self.cluster.agents[host].address if host in self.cluster.agents else None


def cluster_fixture(tmp_path):
    with Cluster(tmp_path) as cluster:
        yield cluster


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)


DAMAGE = {
    "missing": Path.unlink,
    "emptied": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-4]),
    "altered": lambda path: flip(path, 5),
}
