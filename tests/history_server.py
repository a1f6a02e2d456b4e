"""Spark's own History Server, run from the `pyspark` package on loopback."""

import contextlib
import json
import socket
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class HistoryServer:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"

    def page(self, path):
        with _direct.open(self.url + path, timeout=120) as response:
            return response.read().decode()

    def get(self, path):
        """The JSON at a path under /api/v1, such as `/applications`."""
        return json.loads(self.page(f"/api/v1{path}"))


@contextlib.contextmanager
def history_server(spark_home, spark_env, log_dir, *, applications):
    """Serve the logs in `log_dir`, once that many applications are listed."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"-Dspark.history.fs.logDirectory={Path(log_dir).as_uri()} -Dspark.history.ui.port={port}"
    env = spark_env | {"SPARK_HOME": str(spark_home), "SPARK_HISTORY_OPTS": f"{options} -XX:TieredStopAtLevel=1"}
    command = [spark_home / "bin" / "spark-class", "org.apache.spark.deploy.history.HistoryServer"]
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(command, env=env, stdout=output, stderr=subprocess.STDOUT)
        try:
            server = HistoryServer(port)
            deadline = time.monotonic() + 240
            while (listed := _count_listed(server)) < applications:
                if process.poll() is not None or time.monotonic() > deadline:
                    output.seek(0)
                    raise AssertionError(f"The server listed {listed} of {applications}:\n{output.read().decode()}")
                time.sleep(0.5)
            yield server
        finally:
            process.kill()
            process.wait()


def _count_listed(server):
    try:
        return len(server.get("/applications"))
    except (urllib.error.URLError, ConnectionError, json.JSONDecodeError):
        return 0
