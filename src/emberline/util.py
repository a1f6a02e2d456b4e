"""The names of `pyspark.util`."""

from emberline.api.helpers import VersionUtils, fail_on_stopiteration, is_remote_only, keyword_only, since
from emberline.api.threads import InheritableThread, inheritable_thread_target

__all__ = [
    "InheritableThread",
    "VersionUtils",
    "fail_on_stopiteration",
    "inheritable_thread_target",
    "is_remote_only",
    "keyword_only",
    "since",
]
