"""Settings of memory, blocks, shuffle files and the connections that carry them."""

from emberline.config.parsers import boolean, integer, number, seconds, size
from emberline.config.setting import Setting

MEMORY_FRACTION = Setting(
    "spark.memory.fraction", number(0, 1), 0.6, "Share of an executor's memory for cached blocks, sorts and tables."
)
STORAGE_FRACTION = Setting(
    "spark.memory.storageFraction", number(0, 1), 0.5, "Share of that pool from which tasks cannot evict blocks."
)
REPLICATION_FAILURES = Setting(
    "spark.storage.maxReplicationFailures", integer(), 1, "Failed uploads tolerated while replicating one block."
)
FETCH_TO_MEMORY = Setting(
    "spark.network.maxRemoteBlockSizeFetchToMem",
    size(),
    200 * 1024**2,
    "A larger remote block is fetched to disk, as is one above an eighth of the memory pool.",
    shown="200m",
)
BLOCK_TIMEOUT = Setting(
    "spark.emberline.storage.fetchTimeout",
    seconds(minimum=1e-3),
    10.0,
    "Silence after which a holder of a cached block is passed over.",
    shown="10s",
)
SHUFFLE_TIMEOUT: Setting[float | None] = Setting(
    "spark.shuffle.io.connectionTimeout",
    seconds(minimum=1e-3),
    None,
    "Silence after which fetching a map output, a task result or the last copy of a broadcast fails.",
    shown="spark.network.timeout",
)
MAX_IN_FLIGHT = Setting(
    "spark.reducer.maxSizeInFlight",
    size("m", minimum=1),
    48 * 1024**2,
    "Map output that one reader may have on request from other hosts.",
    shown="48m",
)
SHUFFLE_COMPRESS: Setting[bool | None] = Setting(
    "spark.shuffle.compress", boolean, None, "Compress map output with LZ4, where it shrinks.", shown="true on Ray"
)
BROADCAST_COMPRESS: Setting[bool | None] = Setting(
    "spark.broadcast.compress", boolean, None, "Compress broadcast pieces, where they shrink.", shown="true on Ray"
)
RDD_COMPRESS = Setting("spark.rdd.compress", boolean, False, "Compress cached blocks on disk and on the wire.")
BROADCAST_PIECE = Setting(
    "spark.broadcast.blockSize", size("k", minimum=1), 4 * 1024**2, "Size of one piece of a broadcast.", shown="4m"
)
TLS = Setting("spark.ssl.rpc.enabled", boolean, False, "Encrypt every TCP connection with TLS 1.3.")
TLS_CERTIFICATE: Setting[str | None] = Setting(
    "spark.ssl.rpc.certChain", str, None, "PEM certificate chain, at this path on the driver and on every node."
)
TLS_PRIVATE_KEY: Setting[str | None] = Setting(
    "spark.ssl.rpc.privateKey", str, None, "The certificate's unencrypted PEM key, at this path on every node."
)
TLS_AUTHORITY: Setting[str | None] = Setting(
    "spark.ssl.rpc.trustStore",
    str,
    None,
    "PEM file of the authority whose certificates are accepted.",
    shown="the certificate chain",
)
