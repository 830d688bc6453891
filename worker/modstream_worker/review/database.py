"""Opens the console's database, migrates it, and serialises its writers."""

import logging
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from platformdirs import user_data_path
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from modstream_worker.settings import SettingsError

_SETTING = "MODSTREAM_REVIEW__DATABASE_URL"
_WAIT_SECONDS = 30
_POSTGRES_LOCK = int.from_bytes(b"modstrm")
# One writer at a time, across replicas too, so that a transaction can read and then write.
_WRITE_LOCK = {
    "sqlite": "BEGIN IMMEDIATE",
    "postgresql": f"SELECT pg_advisory_xact_lock({_POSTGRES_LOCK})",
}
_ON_CONNECT = {
    "sqlite": [
        "PRAGMA journal_mode=WAL",
        "PRAGMA synchronous=FULL",
        "PRAGMA secure_delete=ON",
        "PRAGMA temp_store=MEMORY",  # no text in scratch files, and no need for a writable /tmp
    ],
    # A replica that hangs must release the write lock.
    "postgresql": [f"SET idle_in_transaction_session_timeout='{2 * _WAIT_SECONDS}s'"],
}


class Database:
    """Thread-safe. Opening raises `SettingsError`; later failures are SQLAlchemy's errors."""

    def __init__(self, url: str | None) -> None:
        self.engine = _open_engine(_checked(url))
        self._writer = threading.Lock()  # SQLite's own waiting polls, and can starve a thread
        try:
            self._migrate()
        except DBAPIError as error:
            raise SettingsError(f"{_SETTING}: {describe(error)}") from None
        except CommandError:
            raise SettingsError(f"{_SETTING}: a later release wrote this database") from None

    def reading(self) -> AbstractContextManager[Connection]:
        return self.engine.connect()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that excludes every other `writing`, in any process."""
        with self._writer, self.engine.begin() as connection:
            connection.exec_driver_sql(_WRITE_LOCK[self.engine.name])
            yield connection

    def erase_deleted(self) -> None:
        """SQLite's write-ahead log would keep deleted texts until it is next overwritten.

        Gives up at once while anything reads, since writers would have to wait as well.
        """
        if self.engine.name == "sqlite":
            file = str(self.engine.url.database)
            with self._writer, closing(sqlite3.connect(file, timeout=0)) as connection:
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self.engine.dispose()

    def _migrate(self) -> None:
        logging.getLogger("alembic").setLevel(logging.WARNING)
        config = Config()
        config.set_main_option("script_location", f"{__package__}:migrations")
        with self.writing() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


def describe(error: Exception) -> str:
    """Only the first line: a database's further lines can quote the row at fault."""
    cause = error.orig if isinstance(error, DBAPIError) else error
    return str(cause).partition("\n")[0] or type(cause).__name__


def _checked(url: str | None) -> URL:
    if not url:
        file = user_data_path("modstream", ensure_exists=True) / "review.db"
        return URL.create("sqlite", database=str(file))
    try:
        parsed = make_url(url.strip())
    except (ArgumentError, ValueError):
        parsed = URL.create("")
    if parsed.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        if "@" in (parsed.host or ""):  # errors would show the rest of the password as the host
            raise SettingsError(f"{_SETTING}: write each @ in the password as %40")
        return parsed.set(drivername="postgresql+psycopg")
    if parsed.get_backend_name() != "sqlite" or parsed.database in (None, "", ":memory:"):
        raise SettingsError(f"{_SETTING}: expected sqlite:///FILE or postgresql://USER@HOST/NAME")
    return parsed.set(drivername="sqlite")


def _open_engine(url: URL) -> Engine:
    if url.drivername == "sqlite":
        file, options = Path(str(url.database)), {"timeout": _WAIT_SECONDS}
        if not file.exists():
            file.touch(mode=0o600)
    else:
        options = {"connect_timeout": 10, "tcp_user_timeout": _WAIT_SECONDS * 1000}
    engine = create_engine(url, connect_args=options, pool_pre_ping=True, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        for statement in _ON_CONNECT[engine.name]:
            connection.execute(statement)
        connection.commit()

    return engine
