"""Read-only values that travel to each executor once."""

from __future__ import annotations

import functools
import pickle
import weakref
from typing import IO, TYPE_CHECKING, Any, Generic, TypeVar

from emberline.config.execution import CLEANER
from emberline.errors import EmberlineError, PySparkRuntimeError, TaskAbortError
from emberline.executor.current import running_task
from emberline.lineage.closures import capture, capture_into
from emberline.storage.broadcast import Manifest, Publication, load

if TYPE_CHECKING:
    from emberline.cluster.driver import Driver
    from emberline.storage.manager import BlockManager

T = TypeVar("T")

_originals: weakref.WeakValueDictionary[str, Broadcast[Any]] = weakref.WeakValueDictionary()


class Broadcast(Generic[T]):
    """A value made by `SparkContext.broadcast`. Tasks read it as `value`, and must not change it.

    The value is captured when it is broadcast. It is freed when this object is collected, or by `destroy`.
    """

    _driver: Driver | None = None
    _destroyed = False
    _path: str | None = None
    _manifest: Manifest

    def __init__(
        self,
        sc: Any = None,
        value: T | None = None,
        pickle_registry: object = None,
        path: str | None = None,
        sock_file: IO[bytes] | None = None,
    ) -> None:
        if sc is None:
            self._path = path
            if sock_file is not None:
                self.value = self.load(sock_file)
            return
        self._driver = driver = sc.engine.driver
        publication = Publication(driver.data.blocks)
        self._keep_alive = capture_into(publication.file, value, publication.buffer_callback)
        self._manifest = driver.data.broadcast(publication)
        self._key = f"{driver.app_id}/{self.id}"
        _originals[self._key] = self
        if driver.settings[CLEANER]:
            weakref.finalize(self, driver.drop_broadcast, self.id, True).atexit = False

    @property
    def id(self) -> int:
        return self._manifest.broadcast_id

    @functools.cached_property
    def value(self) -> T:
        """The broadcast value. After the first use this is a plain attribute."""
        if self._path is not None:
            return self.load_from_path(self._path)
        self._check_not_destroyed()
        value: T = self._load_in_task() if self._driver is None else self._assemble(self._driver.data.blocks)
        return value

    def unpersist(self, blocking: bool = False) -> None:
        """Frees the executors' copies. They are sent again if a task needs the value."""
        self._on_driver("unpersisted").drop_broadcast(self.id, False, blocking)

    def destroy(self, blocking: bool = False) -> None:
        """Frees every copy. The broadcast cannot be used again."""
        driver = self._on_driver("destroyed")
        self._destroyed = True
        driver.drop_broadcast(self.id, True, blocking)

    def dump(self, value: T, f: IO[bytes]) -> None:
        """Writes `value` to `f` as `load` reads it, and closes `f`."""
        with f:
            f.write(capture(value)[0])

    def load(self, file: IO[bytes]) -> T:
        value: T = pickle.load(file)
        return value

    def load_from_path(self, path: str) -> T:
        with open(path, "rb") as file:
            return self.load(file)

    def __reduce__(self) -> tuple[Any, ...]:
        self._check_not_destroyed()
        if not hasattr(self, "_manifest"):
            raise pickle.PicklingError("Only a Broadcast made by SparkContext.broadcast can be sent to tasks.")
        if self._driver is not None and self._driver.stopped:
            raise TaskAbortError(f"Broadcast({self.id}) belongs to a stopped SparkContext. Broadcast it again.")
        return _handle, (self._manifest, self._key)

    def _load_in_task(self) -> Any:
        task = running_task()
        if task is None:
            raise EmberlineError(f"Broadcast({self.id}) has been freed, or belongs to another program.")
        executor, owner = task.executor, f"broadcast_{self.id}"
        with executor.broadcast_loading:
            try:
                return executor.broadcast_values[owner]
            except KeyError:
                value = executor.broadcast_values[owner] = self._assemble(executor.blocks)
                return value

    def _assemble(self, blocks: BlockManager) -> Any:
        return load(blocks, self._manifest, shared=self._driver is None)

    def _check_not_destroyed(self) -> None:
        if self._destroyed:
            raise TaskAbortError(f"Attempted to use Broadcast({self.id}) after it was destroyed.")

    def _on_driver(self, operation: str) -> Driver:
        if self._driver is None:
            raise PySparkRuntimeError(
                f"A broadcast can be {operation} only on the driver.",
                errorClass="INVALID_BROADCAST_OPERATION",
                messageParameters={"operation": operation},
            )
        self._check_not_destroyed()
        return self._driver


def _handle(manifest: Manifest, key: str) -> Broadcast[Any]:
    """A task's handle. One that comes back to the driver is the driver's own object again."""
    if running_task() is None and (original := _originals.get(key)) is not None:
        return original
    handle: Broadcast[Any] = Broadcast()
    handle._manifest, handle._key = manifest, key
    return handle
