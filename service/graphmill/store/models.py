"""Models and their versions, with their files byte for byte."""

import contextlib
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import alembic.util
import msgspec
import obstore.exceptions
import sqlalchemy as sa

from graphmill.program.errors import GraphmillError, NotFound, Unavailable
from graphmill.program.references import Reference
from graphmill.program.signature import Signature
from graphmill.store.blobs import Blobs
from graphmill.store.database import open_database
from graphmill.store.tables import blobs, calls, files, models, versions
from graphmill.store.uploads import Upload

DATABASE_FILE = "graphmill.db"


class Version(NamedTuple):
    name: str
    number: int
    content: str
    format: str
    signature: Signature
    devices: tuple[str, ...]  # those that the upload named
    created: float
    unloaded: bool
    calls: tuple[tuple[Reference, int], ...] = ()  # each `model` op's reference, and the version that it is bound to


@contextlib.contextmanager
def _failing_clearly() -> Iterator[None]:
    try:
        yield
    except (sa.exc.SQLAlchemyError, obstore.exceptions.BaseError, OSError) as error:
        reason = str(getattr(error, "orig", None) or error).partition("\n")[0]
        raise Unavailable(f"the store failed: {reason}") from error


class Store:
    """Any thread may call it, and several at once. Every change is durable when its method returns.

    A version is added in three steps: `keep`, `add_version`, and always `release`.
    """

    def __init__(self, data_dir: Path, database_url: str | None = None, blob_url: str | None = None) -> None:
        default_database = sa.URL.create("sqlite", database=str(data_dir / DATABASE_FILE))
        try:
            self._database = open_database(database_url or default_database)
        except (sa.exc.SQLAlchemyError, alembic.util.CommandError, ImportError) as error:
            raise GraphmillError(f"cannot open the database: {getattr(error, 'orig', None) or error}") from error
        try:
            self._blobs = Blobs(blob_url or (data_dir / "blobs").absolute().as_uri())
        except (obstore.exceptions.BaseError, OSError, ValueError) as error:
            raise GraphmillError(f"cannot open the blob store: {str(error).splitlines()[0]}") from error
        self._kept: Counter[str] = Counter()  # digests that a version may be about to use
        self._busy: set[str] = set()  # digests that are being written or deleted
        self._changed = threading.Condition()

    def close(self) -> None:
        self._database.dispose()

    def versions(self) -> list[Version]:
        query = sa.select(versions, models.c.unloaded).join(models).order_by(versions.c.model, versions.c.number)
        with self._transaction() as connection:
            found = [
                Version(name, number, content, form, msgspec.convert(signature, Signature), tuple(devices), *rest)
                for name, number, content, form, signature, devices, *rest in connection.execute(query)
            ]
            bound = defaultdict[tuple[str, int], list[tuple[Reference, int]]](list)
            for row in connection.execute(sa.select(calls).order_by(calls.c.position)):
                bound[row.model, row.number].append((Reference(row.callee, row.asked), row.callee_number))
        return [version._replace(calls=tuple(bound[version.name, version.number])) for version in found]

    def keep(self, upload: Upload) -> None:
        """Writes the files, and holds them against `collect`."""
        paths = {digest: upload.paths[name] for name, digest in upload.digests.items()}
        with self._changed:
            self._kept.update(paths.keys())
        for digest, path in paths.items():
            with self._only_one_at(digest), _failing_clearly():
                with self._transaction() as connection:
                    known = connection.scalar(sa.select(blobs).where(blobs.c.digest == digest))
                    if not known:
                        connection.execute(blobs.insert().values(digest=digest))
                # Writing over a sound blob would put it at risk until the new one is synced.
                if not known or not self._blobs.has(digest):
                    self._blobs.put(digest, path)

    def release(self, upload: Upload) -> None:
        with self._changed:
            self._kept -= Counter(set(upload.digests.values()))

    def add_version(
        self,
        name: str,
        upload: Upload,
        form: str,
        signature: Signature,
        devices: tuple[str, ...],
        content: str = "",
        bound: tuple[tuple[Reference, int], ...] = (),
    ) -> Version:
        """The next number for that name. A model that was unloaded no longer is.

        A model that calls others has a `content` that covers theirs.
        """
        advance = models.update().values(last_version=models.c.last_version + 1, unloaded=False)
        with self._transaction() as connection:
            number = connection.scalar(advance.where(models.c.name == name).returning(models.c.last_version))
            if number is None:
                connection.execute(models.insert().values(name=name, last_version=(number := 1), unloaded=False))
            version = Version(
                name, number, content or upload.content, form, signature, devices, time.time(), False, bound
            )
            key = {"model": name, "number": number}
            described = {"content": version.content, "format": form, "signature": msgspec.to_builtins(signature)}
            connection.execute(versions.insert(), key | described | {"devices": devices, "created": version.created})
            for position, (file, digest) in enumerate(upload.digests.items()):
                connection.execute(files.insert(), key | {"position": position, "name": file, "digest": digest})
            for position, (reference, callee_number) in enumerate(bound):
                callee = {"callee": reference.model, "asked": reference.version, "callee_number": callee_number}
                connection.execute(calls.insert(), key | callee | {"position": position})
        return version

    def remove_versions(self, name: str, numbers: list[int]) -> None:
        with self._transaction() as connection:
            connection.execute(versions.delete().where(versions.c.model == name, versions.c.number.in_(numbers)))

    def set_unloaded(self, name: str, unloaded: bool) -> None:
        with self._transaction() as connection:
            connection.execute(models.update().where(models.c.name == name).values(unloaded=unloaded))

    def set_signature(self, content: str, signature: Signature) -> None:
        change = versions.update().values(signature=msgspec.to_builtins(signature))
        with self._transaction() as connection:
            connection.execute(change.where(versions.c.content == content))

    def fetch(self, content: str, folder: Path) -> dict[str, Path]:
        """Copies an upload's files into `folder`, and returns them by the uploader's names."""
        with self._transaction() as connection:
            first = connection.execute(sa.select(versions).where(versions.c.content == content).limit(1)).first()
            if first is None:
                raise NotFound("the model has been removed")
            query = sa.select(files).where(files.c.model == first.model, files.c.number == first.number)
            rows = connection.execute(query.order_by(files.c.position)).all()
        with _failing_clearly():
            for row in rows:
                self._blobs.get(row.digest, folder / str(row.position))
        return {row.name: folder / str(row.position) for row in rows}

    def collect(self) -> None:
        """Deletes the blobs that this database once wrote, and that nothing uses now."""
        unused = sa.select(blobs.c.digest).where(~sa.exists().where(files.c.digest == blobs.c.digest))
        with self._transaction() as connection:
            digests = connection.scalars(unused).all()
        for digest in digests:
            if digest in self._kept:
                continue
            with self._only_one_at(digest), _failing_clearly():
                # In this order, since an upload is released only after its version is written.
                if digest in self._kept:
                    continue
                with self._transaction() as connection:
                    if not connection.scalar(unused.where(blobs.c.digest == digest)):
                        continue
                self._blobs.delete(digest)
                with self._transaction() as connection:
                    connection.execute(blobs.delete().where(blobs.c.digest == digest))

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        with _failing_clearly(), self._database.begin() as connection:
            yield connection

    @contextlib.contextmanager
    def _only_one_at(self, digest: str) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: digest not in self._busy)
            self._busy.add(digest)
        try:
            yield
        finally:
            with self._changed:
                self._busy.remove(digest)
                self._changed.notify_all()
