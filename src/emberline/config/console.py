"""Settings of what the driver shows on the terminal: the progress bar and profiles."""

from emberline.config.parsers import boolean
from emberline.config.setting import Setting

SHOW_PROGRESS = Setting(
    "spark.ui.showConsoleProgress", boolean, True, "Draw a bar for long stages, if standard error is a terminal."
)
PROFILE = Setting("spark.python.profile", boolean, False, "Run tasks under cProfile, for `sc.show_profiles()`.")
PROFILE_DUMP: Setting[str | None] = Setting(
    "spark.python.profile.dump", str, None, "Folder that gets the profiles at exit, in place of printing them."
)
