"""One process's hold on a store: transactions, each with the model that the file then has."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from brevox.model import Model, load
from brevox.store import database
from brevox.store.errors import StoreBusy
from brevox.store.scoring import Scoring, embed_alike
from brevox.store.tables import Tables


class Access:
    def __init__(self, path: Path, model: Model | None) -> None:
        self.path = path
        self.scoring = Scoring(model) if model else None
        """The last that was read or written. Another process may have replaced it since."""
        self._model_lock, self._write_lock = threading.Lock(), threading.Lock()

    @contextmanager
    def reading(self, embedded_by: Model | None = None) -> Iterator[tuple[Tables | None, Scoring]]:
        with database.reading(self.path) as tables:
            scoring = self.current(tables)
            if tables and embedded_by and not embed_alike(embedded_by, scoring.model):
                raise StoreBusy(f"{self.path} has just been made with another model; try again")
            yield tables, scoring

    @contextmanager
    def writing(self) -> Iterator[Tables]:
        with self._write_lock, database.writing(self.path) as tables:
            yield tables

    def drop_voices(self) -> None:
        with self._model_lock:
            if self.scoring:
                self.scoring = replace(self.scoring)

    def current(self, tables: Tables | None) -> Scoring:
        """The model is read from the file only when it is new there."""
        token = tables.model_token() if tables else None
        with self._model_lock:
            scoring = self.scoring
            if scoring is None or scoring.token != token:
                earlier = scoring.model if scoring else None
                scoring = (
                    Scoring.read(tables, self.path, earlier)
                    if tables
                    else Scoring(earlier or load())
                )
                self.scoring = scoring
            return scoring
