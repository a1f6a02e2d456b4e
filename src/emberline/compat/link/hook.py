"""Makes `import pyspark` give Emberline. `emberline link` put this here, and `emberline unlink` takes it away.

Every Python process of the environment loads it, so until someone asks for PySpark it imports nothing. It outlives an
uninstalled Emberline, and then steps aside. Its folder is also a `SPARK_HOME`, with programs in `bin`.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from importlib.machinery import ModuleSpec
    from importlib.metadata import Distribution, DistributionFinder
    from types import ModuleType


def _is_on() -> bool:
    from importlib.util import find_spec

    if os.environ.get("EMBERLINE_LINK") == "0":
        return False
    spec = find_spec("emberline")
    return spec is not None and spec.origin is not None  # a folder that an uninstall left behind has no origin


class _Finder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if name not in ("pyspark", "py4j", "findspark") or not _is_on():
            return None
        if name == "findspark":  # unless PySpark is loaded, it insists on the files of a real Spark
            __import__("pyspark")
            os.environ.setdefault("SPARK_HOME", os.path.dirname(__file__))
            return None
        from importlib.machinery import ModuleSpec

        # Real PySpark's `spark-submit` and `pyspark` hand over to the `bin` folder beside this origin.
        return ModuleSpec(name, _Loader(), origin=__file__, is_package=True)  # type: ignore[arg-type]

    def find_distributions(self, context: "DistributionFinder.Context | None" = None) -> "Iterator[Distribution]":
        """Answers only those who ask by name. Installers list folders, and must see what is really there."""
        if context and (context.name or "").lower() == "pyspark" and "path" not in vars(context) and _is_on():
            yield _distribution()


class _Loader:
    def create_module(self, spec: "ModuleSpec") -> "ModuleType":
        from emberline import install_as_pyspark

        install_as_pyspark()
        module = __import__(spec.name)
        self._own_spec = module.__spec__
        return module

    def exec_module(self, module: "ModuleType") -> None:
        module.__spec__ = self._own_spec  # the import system has just put ours there


def _distribution() -> "Distribution":
    from importlib.metadata import PathDistribution
    from pathlib import Path

    from emberline.version import __version__

    class PySpark(PathDistribution):
        def read_text(self, filename: object) -> str | None:
            return f"Metadata-Version: 2.1\nName: pyspark\nVersion: {__version__}\n" if filename == "METADATA" else None

    return PySpark(Path(__file__).parent)


def install() -> None:
    """A virtual environment's `.pth` files may be read twice."""
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())
