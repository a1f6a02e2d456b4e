"""Settings of what the driver shows on the terminal: logs, the progress bar and profiles."""

from emberline.config.parsers import boolean, choice
from emberline.config.setting import Setting

LOG_LEVEL_NAMES = ("ALL", "TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL", "OFF")

LOG_LEVEL: Setting[str | None] = Setting(
    "spark.log.level", choice(*LOG_LEVEL_NAMES), None, "As if `setLogLevel` were called at the start.", shown="WARN"
)
SHOW_PROGRESS = Setting(
    "spark.ui.showConsoleProgress", boolean, True, "Draw a bar for long stages, if standard error is a terminal."
)
PROFILE = Setting("spark.python.profile", boolean, False, "Run tasks under cProfile, for `sc.show_profiles()`.")
PROFILE_DUMP: Setting[str | None] = Setting(
    "spark.python.profile.dump", str, None, "Folder that gets the profiles at exit, in place of printing them."
)
