"""The RDDs that DataFrames read. Each is written to a folder when a query first needs it, and is kept while one can."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from emberline.api.engine.call_site import call_site
from emberline.api.sql.bridge import plans
from emberline.api.sql.bridge.shared import Shared, address_of
from emberline.filesystems import filesystem_of, join, name_of
from emberline.formats.commit import Output
from emberline.formats.output import write_file, writing

if TYPE_CHECKING:
    from emberline.api.engine.lazy import LazyDataset
    from emberline.operators.saving import Save

_by_word: weakref.WeakValueDictionary[str, RddInput] = weakref.WeakValueDictionary()


class RddInput:
    """Its files go when it does. Whatever plan reads them has to hold it."""

    def __init__(
        self, shared: Shared, folder: str, lazy: LazyDataset, sink: Callable[[Output], Save], suffix: str
    ) -> None:
        with writing(folder):
            filesystem_of(folder, shared.file_settings).make_folder(folder)
        shared.remove_with(self, folder)
        self._folder, self._settings = folder, shared.file_settings
        self._engine, self._suffix = shared.engine, suffix
        self._output = Output(folder, shared.file_settings)
        self._unwritten = [lazy.capture(sink(self._output), call_site())]
        self._lock = threading.Lock()
        _by_word[name_of(folder)] = self

    def add(self, name: str, content: bytes) -> None:
        write_file(filesystem_of(self._folder, self._settings), join(self._folder, name), [content], self._folder)

    def read(self, load: Callable[[str], Any]) -> Any:
        """The DataFrame that `load` makes of the folder."""
        frame = load(address_of(self._folder))
        frame._plan.keep_alive = self
        return frame

    def write(self) -> None:
        with self._lock:
            if self._unwritten:
                with self._output.staged():
                    attempts = self._engine.collect(self._unwritten[0])
                    self._output.publish({f"part-{at:09d}.{self._suffix}": it for at, it in enumerate(attempts)})
                self._unwritten.clear()


class Needs(NamedTuple):
    """Of a plan, with those of the views that it names."""

    words: set[str]
    inputs: list[RddInput]


class Views:
    """A session's temporary views. The server keeps their plans, so the RDDs in them are known only here."""

    def __init__(self) -> None:
        self._needs: dict[tuple[str, bool], Needs] = {}
        self._kept: list[RddInput] = []

    def needs_of(self, plan: plans.Message) -> Needs:
        own = plans.words_of(plan)
        views = [needs for (name, _), needs in list(self._needs.items()) if own.issuperset(plans.words_in(name))]
        words = own.union(*[view.words for view in views])
        return Needs(words, [found for word in sorted(words) if (found := _by_word.get(word))])

    def note(self, plan: plans.Message, needs: Needs) -> None:
        """To be told of each plan that has succeeded."""
        if plan.command.HasField("create_dataframe_view"):
            view = plan.command.create_dataframe_view
            self._needs[view.name.lower(), view.is_global] = self.needs_of(view.input)
        elif plan.root.catalog.HasField("drop_temp_view"):
            self._needs.pop((plan.root.catalog.drop_temp_view.view_name.lower(), False), None)
        elif plan.root.catalog.HasField("drop_global_temp_view"):
            self._needs.pop((plan.root.catalog.drop_global_temp_view.view_name.lower(), True), None)
        elif plans.statement_of(plan) in ("create", "alter") and "view" in needs.words:
            self._kept += needs.inputs
