"""The models that the server has: every change to them, from the store to the workers and front ends."""

import asyncio
import logging
import re
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import msgspec

from graphmill.program.errors import GraphmillError, InvalidModel, InvalidRequest
from graphmill.runtime import messages
from graphmill.runtime.builders import Builders
from graphmill.runtime.cache import Cache
from graphmill.runtime.catalog import Catalog, Served, catalog_of, find_in
from graphmill.runtime.fleet import Fleet
from graphmill.runtime.programs import Programs
from graphmill.store.models import Store, Version
from graphmill.store.uploads import Upload

log = logging.getLogger(__name__)

LONGEST_NAME = 255


class Library:
    """Used only from the supervisor's event loop. A change must not be cancelled part way."""

    def __init__(self, store: Store, cache: Path, scratch: Path, builders: Builders, fleet: Fleet) -> None:
        self._store, self._scratch, self._builders, self._fleet = store, scratch, builders, fleet
        self._cache = Cache(cache)
        self._changing = asyncio.Lock()  # the catalog follows the store's order
        self._arriving: Counter[str] = Counter()  # the contents of uploads that are under way
        self._served: dict[tuple[str, int], Served] = {}
        self.catalog: Catalog = {}
        self.programs = Programs(Cache(scratch / "programs"), builders, fleet, self._roomiest, self._trim_workers)

    def restore(self) -> None:
        """Reads the store, at the server's start."""
        homes: dict[str, tuple[str, ...]] = {}
        placed: Counter[str] = Counter()
        for version in self._store.versions():
            devices = tuple(device for device in version.devices if device in self._fleet.workers)
            devices = devices or homes.get(version.content) or (self._fleet.roomiest(placed),)
            homes[version.content] = devices
            placed.update(devices)
            self._served[version.name, version.number] = _served(version, devices)
        self.catalog = catalog_of(self.models())
        self._cache.sweep(set(homes))

    def models(self) -> list[Served]:
        return list(self._served.values())

    async def add(self, call: messages.AddModel, only_if_changed: bool = False) -> Served:
        if not re.fullmatch(r"[^/\x00-\x1f\x7f]+", call.name) or len(call.name) > LONGEST_NAME:
            raise InvalidRequest(f"a model's name is 1 to {LONGEST_NAME} characters, no slash, got {call.name!r:.300}")
        wanted = self._fleet.check_devices(call.options.devices)
        upload = await asyncio.to_thread(Upload.of, {name: Path(path) for name, path in call.files.items()})
        content = upload.content
        if only_if_changed and call.name in self.catalog and self._find(call.name).content == content:
            await self.set_loaded(messages.SetLoaded(call.name, True))
            return self._find(call.name)
        self._arriving[content] += 1
        keeping = asyncio.create_task(asyncio.to_thread(self._store.keep, upload))
        added = False
        try:
            prepared = await self._cache.ensure(content, lambda folder: self._read(upload.paths, folder))
            devices = wanted or self._home_of(content) or (self._roomiest(),)
            await self._fleet.load(content, devices)
            await keeping
            async with self._changing:
                version = await asyncio.to_thread(
                    self._store.add_version, call.name, upload, prepared.format, prepared.signature, wanted
                )
                added = True
                self._amend(self.catalog.get(call.name, {}).values(), unloaded=False)
                served = self._served[call.name, version.number] = _served(version, devices)
                await self._publish()
            log.info("added %r version %d on %s", call.name, served.version, ", ".join(devices))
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

    async def _read(self, files: dict[str, Path], folder: Path) -> messages.Prepared:
        with tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as scratch:
            paths = {name: str(path) for name, path in files.items()}
            return await self._builders.read(messages.ReadUpload(paths, scratch, str(folder)))

    async def _read_stored(self, content: str, folder: Path) -> messages.Prepared:
        with tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as scratch:
            try:
                return await self._read(await asyncio.to_thread(self._store.fetch, content, Path(scratch)), folder)
            except InvalidModel as error:  # not the fault of whoever is asking now
                raise GraphmillError(f"the stored model can no longer be read: {error}") from error

    def _find(self, name: str) -> Served:
        return find_in(self.catalog, name, None)

    def _versions_of(self, content: str) -> list[Served]:
        return [model for model in self._served.values() if model.content == content]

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
            await self._cache.discard(content, lambda each: each in self._arriving or bool(self._versions_of(each)))
        try:
            await asyncio.to_thread(self._store.collect)
        except GraphmillError as error:
            log.warning("unused files stay in the store for now: %s", error)


def _served(version: Version, devices: tuple[str, ...]) -> Served:
    return Served(
        version.name,
        version.number,
        version.content,
        version.format,
        version.signature,
        devices,
        version.created,
        version.unloaded,
    )
