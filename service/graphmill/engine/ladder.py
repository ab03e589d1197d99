"""Climbs the tiers while a model serves: orders plans, checks each against the interpreter, and adopts it."""

import contextlib
import functools
import logging
import math
import os
import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path

import msgspec

from graphmill.engine import plan_files
from graphmill.engine.agreement import fault_in
from graphmill.engine.interpreter import Interpreter
from graphmill.engine.plan_cache import PlanCache
from graphmill.engine.plan_files import Order, Shapes
from graphmill.engine.plans import Plan, SharedConstants
from graphmill.engine.requests import Request, interpret, run_plan
from graphmill.engine.threads import use_threads
from graphmill.engine.weight_files import release_weights
from graphmill.program.reports import BuildOutcome, BuiltTier
from graphmill_client.wire.tensors import RawTensor

log = logging.getLogger(__name__)

type Build = Callable[[Path], Future[None]]

RUNS_BEFORE = {"optimized": 2, "compiled": 4}  # of the whole model, so that a program posted once costs no build
MAX_PLANS = {"optimized": 16, "compiled": 8}
# Symbolic sizes make a few plans enough. A model that needs more gets them only for signatures that recur.
PLANS_FOR_ANY_SIGNATURE = 4
HOT_RUNS = 32
MAX_FAILURES = 3


class _NotAdopted(Exception):
    def __init__(self, outcome: BuildOutcome, reason: str) -> None:
        super().__init__(reason)
        self.outcome = outcome


class Ladder:
    """Any thread may call it. `plans` is replaced whole, best tier first, so readers need no lock."""

    def __init__(self, folder: Path, interpreter: Interpreter, threads: int, build: Build) -> None:
        self.folder, self.interpreter, self.threads, self.build = folder, interpreter, threads, build
        self.cache = PlanCache(folder, interpreter.device, threads)
        self.shared = SharedConstants(interpreter.device)
        self.plans: list[Plan] = []
        self.runs = 0
        self.pending: dict[BuiltTier, Future[None]] = {}  # one build of each tier at a time
        self.failures: Counter[tuple[BuiltTier, bool]] = Counter()
        self.spent: set[Order] = set()
        self.notes: dict[tuple[BuiltTier, bool], str] = {}
        self.builds: dict[tuple[BuiltTier, BuildOutcome], tuple[int, float]] = {}
        self.closed = False
        self.lock = threading.RLock()
        if not shutil.which(os.environ.get("CXX", "g++")):
            self.failures.update({("compiled", False): MAX_FAILURES, ("compiled", True): MAX_FAILURES})
            self.notes["compiled", False] = "no compiled plans: there is no C++ compiler (g++, or what CXX names)"
        # On a thread of its own: weights are packed for a thread count, and the caller's stays as it is.
        if folders := self.cache.checked():
            self._in_background(self._restore, folders).join()
        self.restored = len(self.plans)

    def best(self, shapes: Shapes, datatypes: tuple[str, ...], stack: int) -> Plan | None:
        admitting = (plan for plan in self.plans if plan.order.datatypes == datatypes and plan.admits(shapes, stack))
        return next(admitting, None)

    def next_tier(self, plan: Plan | None, batched: bool, signature_runs: int) -> BuiltTier | None:
        """The tier that should be built now for a signature that `plan` serves."""
        if plan and (plan.order.tier == "compiled" or not plan.desc.computes):
            return None
        tier: BuiltTier = "compiled" if plan else "optimized"
        if self.closed or tier in self.pending or self.failures[tier, batched] >= MAX_FAILURES:
            return None
        built = sum(each.order.tier == tier for each in self.plans)
        wanted = self.runs >= RUNS_BEFORE[tier] and (built < PLANS_FOR_ANY_SIGNATURE or signature_runs >= HOT_RUNS)
        return tier if wanted and built < MAX_PLANS[tier] else None

    def order(self, order: Order, sample: Sequence[Request], signature_runs: int) -> None:
        """Returns at once. `sample` are requests that were just answered; they stay in memory until the check."""
        with self.lock:
            if self.closed or order.tier in self.pending or order in self.spent:
                return
            self.spent.add(order)
            kept = [
                [RawTensor(t.name, t.datatype, t.shape, memoryview(bytes(t.data))) for t in each] for each in sample
            ]
            self.pending[order.tier] = Future()
            self._in_background(self._climb, order, kept, signature_runs)

    def close(self) -> None:
        with self.lock:
            self.closed = True
            for build in self.pending.values():
                build.cancel()

    def _in_background(self, function: Callable[..., None], *arguments: object) -> threading.Thread:
        def run() -> None:
            use_threads(self.threads)
            function(*arguments)

        thread = threading.Thread(target=run, name="graphmill-ladder", daemon=True)
        thread.start()
        return thread

    def _restore(self, folders: list[Path]) -> None:
        for folder in folders:
            try:
                self._adopt(Plan(folder, self.shared))
            except Exception as error:
                log.warning("a damaged plan will be built again: %r", error)
                self.cache.discard(folder)

    def _adopt(self, plan: Plan) -> None:
        self.plans = sorted([*self.plans, plan], key=lambda each: each.order.tier != "compiled")

    def _climb(self, order: Order, sample: Sequence[Request], signature_runs: int) -> None:
        started, plan = time.monotonic(), None
        outcome: BuildOutcome = "built"
        try:
            plan = self._checked_plan(self._built_folder(order), order, sample)
        except Exception as error:
            outcome, reason = getattr(error, "outcome", "failed"), str(error) or type(error).__name__
        with self.lock:
            del self.pending[order.tier]
            if self.closed:
                return
            count, seconds = self.builds.get((order.tier, outcome), (0, 0.0))
            self.builds[order.tier, outcome] = count + 1, seconds + time.monotonic() - started
            if plan is None:
                note = f"no {'batched ' * order.batched}{order.tier} plan for {list(map(list, order.shapes))}: {reason}"
                self.failures[order.tier, order.batched] += 1
                self.notes[order.tier, order.batched] = note
                log.info("%r", note)
                return
            self._adopt(plan)
            if tier := self.next_tier(plan, order.batched, signature_runs):
                self.order(msgspec.structs.replace(order, tier=tier), sample, signature_runs)

    def _built_folder(self, order: Order) -> Path:
        folder = self.cache.place(order)
        if not (folder / plan_files.PLAN_FILE).exists():
            with self.lock:
                if not self.closed:
                    self.pending[order.tier] = self.build(folder)
            self.pending[order.tier].result()
        with contextlib.suppress(FileNotFoundError):
            raise _NotAdopted("failed", (folder / plan_files.FAILURE_FILE).read_text())
        return folder

    def _checked_plan(self, folder: Path, order: Order, sample: Sequence[Request]) -> Plan:
        if not self.cache.begin_trial(folder):
            raise _NotAdopted("rejected", "it has crashed its worker")
        try:
            # In this order, the model's weights and the plan's copy of them are never in memory together.
            references = [interpret(self.interpreter, request, math.inf) for request in sample]
            release_weights(self.folder)
            plan = Plan(folder, self.shared)
            if not plan.admits(order.shapes, order.stack):
                raise _NotAdopted("rejected", "its guards refuse the sizes that it was built for")
            answers = run_plan(plan, sample, self.interpreter.bound.program.outputs)
            for request, reference, answer in zip(sample, references, answers, strict=True):
                if answer is None:
                    with self.lock:
                        self.spent.discard(order)
                    raise _NotAdopted("rejected", "the request that it was checked on needs the interpreter")
                answer_again = functools.partial(interpret, self.interpreter, request, math.inf)
                if fault := fault_in(answer, reference, answer_again, plan.desc.tolerance):
                    raise _NotAdopted("rejected", fault)
        except Exception:
            self.cache.discard(folder)
            raise
        self.cache.accept(folder)
        return plan
