"""Settings of the live web UI."""

from emberline.config.parsers import boolean, comma_list, integer
from emberline.config.setting import Setting


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ValueError("use a port from 1 to 65535, or 0 for any free one")
    return int(text)


UI_ENABLED = Setting("spark.ui.enabled", boolean, True, "Serve the web UI and its REST API at `sc.uiWebUrl`.")
UI_PORT = Setting("spark.ui.port", _port, 4040, "The UI's port; if it is taken, the next free one. 0 picks any.")
UI_HOST = Setting("spark.ui.host", str, "127.0.0.1", "The address the UI listens on. Any but loopback needs a token.")
UI_TOKEN: Setting[str | None] = Setting(
    "spark.emberline.ui.token", str, None, "A secret of 16 or more characters that every request to the UI must carry."
)
UI_ALLOWED_HOSTS: Setting[tuple[str, ...]] = Setting(
    "spark.emberline.ui.allowedHosts", comma_list, (), "More host names that the UI answers to, such as a proxy's."
)
UI_KILL_ENABLED = Setting("spark.ui.killEnabled", boolean, True, "Let jobs and stages be cancelled from the UI.")
UI_THREAD_DUMPS = Setting("spark.ui.threadDumpsEnabled", boolean, True, "Let the UI show executors' thread dumps.")
UI_RETAINED_JOBS = Setting("spark.ui.retainedJobs", integer(1), 1000, "Finished jobs that the live UI remembers.")
UI_RETAINED_TASKS = Setting(
    "spark.ui.retainedTasks", integer(1), 100_000, "Finished tasks that the live UI remembers, over all stages."
)
