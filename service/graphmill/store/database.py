"""Opens the database, and brings its schema up to date."""

import sqlite3

import alembic.command
import alembic.config
import sqlalchemy as sa


def open_database(url: str | sa.URL) -> sa.Engine:
    engine = sa.create_engine(url, pool_pre_ping=True)
    if engine.dialect.name == "sqlite":
        sa.event.listen(engine, "connect", _make_durable)
        # A transaction that began as a read fails at once, rather than waits, if it then meets another's write.
        sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN IMMEDIATE"))
    config = alembic.config.Config()
    config.set_main_option("script_location", "graphmill.store:migrations")
    with engine.begin() as config.attributes["connection"]:
        alembic.command.upgrade(config, "head")
    return engine


def _make_durable(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # the driver's own transactions leave out reads and changes of schema
    for pragma in ("busy_timeout=60000", "journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")
