"""The models that the server has: every change to them, from the store to the workers and front ends."""

import asyncio
import contextlib
import functools
import logging
import re
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Sequence
from pathlib import Path

import msgspec

from graphmill.program.errors import GraphmillError, InvalidModel, InvalidRequest
from graphmill.program.references import Reference
from graphmill.runtime import messages
from graphmill.runtime.bindings import bind_calls, check_acyclic, check_stored, check_unused, content_with
from graphmill.runtime.builders import Builders
from graphmill.runtime.cache import Cache
from graphmill.runtime.catalog import Binding, Catalog, Served, catalog_of, find_in
from graphmill.runtime.fleet import Fleet
from graphmill.runtime.programs import Programs
from graphmill.runtime.rpc import spawn
from graphmill.store.models import Store, Version
from graphmill.store.uploads import Upload

log = logging.getLogger(__name__)

LONGEST_NAME = 255


class _CallsModels(Exception):
    """An upload must be read again, once the models that it calls have been bound."""

    def __init__(self, references: list[Reference]) -> None:
        self.references = references


class Library:
    """Used only from the supervisor's event loop. A change must not be cancelled part way."""

    def __init__(self, store: Store, cache: Path, scratch: Path, builders: Builders, fleet: Fleet) -> None:
        self._store, self._scratch, self._builders, self._fleet = store, scratch, builders, fleet
        self._cache = Cache(cache)
        self._changing = asyncio.Lock()  # the catalog follows the store's order
        self._arriving: Counter[str] = Counter()  # the contents of uploads that are under way
        self._borrowed: Counter[str] = Counter()  # the contents of models that a builder is putting into another
        self._served: dict[tuple[str, int], Served] = {}
        self.catalog: Catalog = {}
        self.programs = Programs(
            Cache(scratch / "programs"), builders, fleet, self._roomiest, self._trim_workers, self._borrow
        )

    def restore(self) -> None:
        """Reads the store, at the server's start."""
        homes: dict[str, tuple[str, ...]] = {}
        placed: Counter[str] = Counter()
        versions = {(version.name, version.number): version for version in self._store.versions()}
        for version in versions.values():
            devices = tuple(device for device in version.devices if device in self._fleet.workers)
            devices = devices or homes.get(version.content) or (self._fleet.roomiest(placed),)
            homes[version.content] = devices
            placed.update(devices)
            calls = [Binding(each, number, versions[each.model, number].content) for each, number in version.calls]
            self._served[version.name, version.number] = _served(version, devices, tuple(calls))
        self.catalog = catalog_of(self.models())
        self._cache.sweep(set(homes))

    def models(self) -> list[Served]:
        return list(self._served.values())

    async def add(self, call: messages.AddModel, only_if_changed: bool = False) -> Served:
        if not re.fullmatch(r"[^/\x00-\x1f\x7f]+", call.name) or len(call.name) > LONGEST_NAME:
            raise InvalidRequest(f"a model's name is 1 to {LONGEST_NAME} characters, no slash, got {call.name!r:.300}")
        wanted = self._fleet.check_devices(call.options.devices)
        upload = await asyncio.to_thread(Upload.of, {name: Path(path) for name, path in call.files.items()})
        try:
            return await self._add(call.name, upload, wanted, (), only_if_changed)
        except _CallsModels as found:
            calls = bind_calls(self.catalog, found.references)
        check_acyclic(self.catalog, call.name, calls)
        return await self._add(call.name, upload, wanted, calls, only_if_changed)

    async def _add(
        self, name: str, upload: Upload, wanted: tuple[str, ...], calls: tuple[Binding, ...], only_if_changed: bool
    ) -> Served:
        content, bound = content_with(upload.content, calls), tuple((each.reference, each.version) for each in calls)
        if only_if_changed and name in self.catalog and self._find(name).content == content:
            await self.set_loaded(messages.SetLoaded(name, True))
            return self._find(name)
        self._arriving[content] += 1
        keeping = asyncio.create_task(asyncio.to_thread(self._store.keep, upload))
        added = False
        try:
            prepared = await self._cache.ensure(content, lambda folder: self._read(upload.paths, folder, calls))
            devices = wanted or self._home_of(content) or (self._roomiest(),)
            await self._fleet.load(content, devices)
            await keeping
            async with self._changing:
                check_stored(self.catalog, calls)  # from here on, they cannot be deleted
                version = await asyncio.to_thread(
                    self._store.add_version, name, upload, prepared.format, prepared.signature, wanted, content, bound
                )
                added = True
                self._amend(self.catalog.get(name, {}).values(), unloaded=False)
                served = self._served[name, version.number] = _served(version, devices, calls)
                await self._publish()
            log.info("added %r version %d on %s", name, served.version, ", ".join(devices))
            return served
        finally:
            await asyncio.gather(keeping, return_exceptions=True)
            self._arriving -= Counter([content])
            self._store.release(upload)
            await (self._trim_workers() if added else self._free([content]))

    async def remove(self, call: messages.RemoveModel) -> None:
        async with self._changing:
            one = find_in(self.catalog, call.name, call.version)
            doomed = list(self.catalog[call.name].values()) if call.version is None else [one]
            check_unused(self._served.values(), doomed)
            await asyncio.to_thread(self._store.remove_versions, call.name, [model.version for model in doomed])
            for model in doomed:
                del self._served[model.name, model.version]
            await self._publish()
        log.info("removed %r versions %s", call.name, [model.version for model in doomed])
        await self._free({model.content for model in doomed})

    async def set_loaded(self, call: messages.SetLoaded) -> None:
        async with self._changing:
            latest = self._find(call.name)
            if latest.unloaded == call.loaded:
                await asyncio.to_thread(self._store.set_unloaded, call.name, not call.loaded)
                self._amend(self.catalog[call.name].values(), unloaded=not call.loaded)
                await self._publish()
        await (self._fleet.load(latest.content, latest.devices) if call.loaded else self._trim_workers())

    async def warm_up(self, device: str) -> None:
        """Loads each model's latest version, one at a time, so that one that is asked for does not wait for all."""
        worker = self._fleet.workers[device]
        for name in list(self.catalog):
            try:
                if name in self.catalog and device in (latest := self._find(name)).devices and not latest.unloaded:
                    await worker.call(messages.Load(latest.content))
            except GraphmillError as error:
                log.error("model %r does not load on %s: %s", name, device, error)

    async def locate(self, content: str, rebuild: bool) -> Path:
        if content in self._arriving and not self._versions_of(content):
            return self._cache.folder(content)
        if content not in self._loadable():
            return self.programs.folder(content)
        prepared = await self._cache.ensure(content, lambda folder: self._read_stored(content, folder), rebuild)
        # Another release may have inferred another signature.
        if any(model.signature != prepared.signature for model in self._versions_of(content)):
            async with self._changing:
                await asyncio.to_thread(self._store.set_signature, content, prepared.signature)
                self._amend(self._versions_of(content), signature=prepared.signature)
                await self._publish()
        return self._cache.folder(content)

    @contextlib.asynccontextmanager
    async def _borrow(self, calls: Sequence[Binding]) -> AsyncIterator[messages.Callees]:
        """Their prepared folders, which stay meanwhile even if the models are deleted."""
        check_stored(self.catalog, calls)
        contents = Counter({each.content for each in calls if not each.absence})
        self._borrowed += contents
        try:
            for content in contents:
                await self._cache.ensure(content, functools.partial(self._read_stored, content))
            yield [(each, str(self._cache.folder(each.content))) for each in calls]
        finally:
            self._borrowed -= contents
            if gone := [content for content in contents if not self._versions_of(content)]:
                spawn(self._free(gone))

    async def _read(self, files: dict[str, Path], folder: Path, calls: Sequence[Binding]) -> messages.Prepared:
        async with self._borrow(calls) as callees:
            with tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as scratch:
                paths = {name: str(path) for name, path in files.items()}
                result = await self._builders.read(messages.ReadUpload(paths, scratch, str(folder), callees))
        if isinstance(result, list):
            raise _CallsModels(result)
        return result

    async def _read_stored(self, content: str, folder: Path) -> messages.Prepared:
        calls = next((model.calls for model in self._versions_of(content)), ())
        with tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as scratch:
            try:
                files = await asyncio.to_thread(self._store.fetch, content, Path(scratch))
                return await self._read(files, folder, calls)
            except InvalidModel as error:  # not the fault of whoever is asking now
                raise GraphmillError(f"the stored model can no longer be read: {error}") from error

    def _find(self, name: str) -> Served:
        return find_in(self.catalog, name, None)

    def _versions_of(self, content: str) -> list[Served]:
        return [model for model in self._served.values() if model.content == content]

    def _is_wanted(self, content: str) -> bool:
        return content in self._arriving or content in self._borrowed or bool(self._versions_of(content))

    def _home_of(self, content: str) -> tuple[str, ...]:
        return next((model.devices for model in self._versions_of(content)), ())

    def _roomiest(self) -> str:
        return self._fleet.roomiest(Counter(device for model in self._served.values() for device in model.devices))

    def _loadable(self) -> set[str]:
        return {model.content for model in self._served.values() if not model.unloaded} | self._arriving.keys()

    def _amend(self, models: Iterable[Served], **changes: object) -> None:
        for model in models:
            self._served[model.name, model.version] = msgspec.structs.replace(model, **changes)

    async def _publish(self) -> None:
        self.catalog = catalog_of(self.models())
        await self._fleet.tell_front_ends(messages.Publish(self.models()))

    async def _trim_workers(self) -> None:
        def news() -> messages.Retain:
            latest = {self._find(name).content for name in self.catalog} | self._arriving.keys()
            programs = self.programs.contents()
            return messages.Retain(self._loadable() | programs, latest | programs, set(self._served))

        await self._fleet.tell_workers(news)

    async def _free(self, contents: Iterable[str]) -> None:
        await self._trim_workers()
        for content in contents:
            await self._cache.discard(content, self._is_wanted)
            if not self._is_wanted(content):
                await self.programs.drop_callers(content)
        try:
            await asyncio.to_thread(self._store.collect)
        except GraphmillError as error:
            log.warning("unused files stay in the store for now: %s", error)


def _served(version: Version, devices: tuple[str, ...], calls: tuple[Binding, ...]) -> Served:
    return Served(
        version.name,
        version.number,
        version.content,
        version.format,
        version.signature,
        devices,
        version.created,
        version.unloaded,
        calls,
    )
