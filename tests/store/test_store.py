import contextlib
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from graphmill.program.errors import GraphmillError, NotFound
from graphmill.program.references import Reference
from graphmill.program.signature import Signature, TensorSpec
from graphmill.store.database import open_database
from graphmill.store.models import Store
from graphmill.store.tables import metadata
from graphmill.store.uploads import Upload

SIGNATURE = Signature((TensorSpec("x", "FP32", (-1, 3)),), (TensorSpec("y", "BYTES", None),))


@pytest.fixture
def data_dir(tmp_path):
    (tmp_path / "odd name?#%20é").mkdir()
    return tmp_path / "odd name?#%20é"


@pytest.fixture
def store(data_dir):
    with contextlib.closing(Store(data_dir)) as opened:
        yield opened


@pytest.fixture
def upload(tmp_path):
    def make(files):
        paths = {name: tmp_path / os.urandom(8).hex() for name in files}
        for name, path in paths.items():
            path.write_bytes(files[name])
        return Upload.of(paths)

    return make


def add(store, name, upload):
    store.keep(upload)
    version = store.add_version(name, upload, "onnx", SIGNATURE, ("cuda:1",))
    store.release(upload)
    return version


def fetched(store, version, folder):
    return {name: path.read_bytes() for name, path in store.fetch(version.content, folder).items()}


def blobs(data_dir):
    return sorted(path.read_bytes() for path in (data_dir / "blobs").iterdir())


def test_migrations_match_the_tables_and_commits_are_synced(tmp_path):
    engine = open_database(f"sqlite:///{tmp_path}/db")
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2
    engine.dispose()


def test_files_come_back_byte_for_byte(store, data_dir, upload, tmp_path):
    files = {"model.onnx": os.urandom(12 << 20), "../weights/é": b"\0\xff", "empty": b"", "twin": b""}
    version = add(store, "m", upload(files))
    with contextlib.closing(Store(data_dir)) as reopened:
        assert reopened.versions() == [version]
        assert fetched(reopened, version, tmp_path) == files


def test_a_blob_and_its_folder_are_synced(store, data_dir, upload, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append(Path(f"/proc/self/fd/{fd}").resolve()))
    one = upload({"a": b"1"})
    store.keep(one)
    assert synced == [data_dir / "blobs" / one.digests["a"], data_dir / "blobs"]


def test_content_ignores_the_name_of_a_lone_file_only(upload):
    assert upload({"a": b"1"}).content == upload({"b": b"1"}).content
    assert upload({"a": b"1", "b": b"2"}).content == upload({"b": b"2", "a": b"1"}).content
    assert upload({"a": b"1", "b": b"2"}).content != upload({"a": b"2", "b": b"1"}).content


def test_numbers_rise_under_concurrent_uploads_and_are_never_reused(store, upload):
    with ThreadPoolExecutor(6) as pool:
        numbers = list(pool.map(lambda n: add(store, "m", upload({"a": bytes([n % 3])})).number, range(12)))
    assert sorted(numbers) == list(range(1, 13))
    store.remove_versions("m", numbers)
    assert add(store, "m", upload({"a": b""})).number == 13


def test_a_blob_goes_with_its_last_user(store, data_dir, upload, tmp_path):
    first = add(store, "m", upload({"a": b"own", "b": b"shared"}))
    add(store, "n", upload({"a": b"shared"}))
    arriving = upload({"a": b"arriving"})
    store.keep(arriving)
    store.remove_versions("m", [1])
    store.collect()
    assert blobs(data_dir) == [b"arriving", b"shared"]
    with pytest.raises(NotFound):
        store.fetch(first.content, tmp_path)
    store.release(arriving)
    store.collect()
    assert blobs(data_dir) == [b"shared"]


def test_collecting_beside_uploads_loses_nothing(store, upload, tmp_path):
    def churn(name):
        (tmp_path / name).mkdir()
        for _ in range(8):
            version = add(store, name, upload({"a": b"same"}))
            assert fetched(store, version, tmp_path / name) == {"a": b"same"}
            store.remove_versions(name, [version.number])
            store.collect()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(churn, "abcd"))


def test_what_a_crash_left_is_collected_but_not_by_another_database(store, data_dir, upload, tmp_path):
    store.keep(upload({"a": b"never acknowledged"}))
    with contextlib.closing(Store(data_dir, f"sqlite:///{tmp_path}/other")) as other:
        other.collect()
    assert blobs(data_dir) == [b"never acknowledged"]
    with contextlib.closing(Store(data_dir)) as reopened:
        reopened.collect()
    assert blobs(data_dir) == []


@pytest.mark.parametrize(("harm", "words"), [(Path.unlink, "missing"), (lambda path: path.write_text("2"), "damaged")])
def test_a_harmed_blob_is_named_and_a_new_upload_mends_it(store, data_dir, upload, tmp_path, harm, words):
    version = add(store, "m", upload({"a": b"1"}))
    harm(*(data_dir / "blobs").iterdir())
    with pytest.raises(GraphmillError, match=words):
        store.fetch(version.content, tmp_path)
    add(store, "m", upload({"a": b"1"}))
    assert fetched(store, version, tmp_path) == {"a": b"1"}


def test_a_store_of_the_first_revision_is_upgraded_and_keeps_what_is_called(data_dir, upload):
    with contextlib.closing(sqlite3.connect(data_dir / "graphmill.db")) as database:
        database.executescript(Path(__file__).with_name("revision_0001.sql").read_text())
    calls = ((Reference("old"), 1), (Reference("old", 1), 1))
    with contextlib.closing(Store(data_dir)) as store:
        store.keep(files := upload({"p.json": b"{}"}))
        store.add_version("caller", files, "program", SIGNATURE, (), "both", calls)
    with contextlib.closing(Store(data_dir)) as store:
        caller, old = store.versions()
        assert (old.name, old.signature, old.devices, old.calls) == ("old", SIGNATURE, ("cuda:1",), ())
        assert (caller.content, caller.calls) == ("both", calls)
        with pytest.raises(GraphmillError, match="FOREIGN KEY"):
            store.remove_versions("old", [1])
        store.remove_versions("caller", [1])
        store.remove_versions("old", [1])
        assert store.versions() == []
