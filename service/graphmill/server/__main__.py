"""A front-end process, as the supervisor starts it."""

import asyncio
import gc
import sys

from graphmill.runtime.client import Runtime, run_front_end
from graphmill.server.grpc.server import start_grpc
from graphmill.server.heap import keep_heap_small
from graphmill.server.management import Management
from graphmill.server.rest.server import HttpServer


async def serve(runtime: Runtime) -> None:
    # While a thread converts a large tensor, the loop waits this long for the GIL after each system call.
    sys.setswitchinterval(0.0005)
    keep_heap_small()
    management = Management(runtime)
    grpc_server = await start_grpc(management)
    http_server = HttpServer(management)
    serving_http = asyncio.create_task(http_server.serve([runtime.http_socket]))
    gc.freeze()  # so that full collections do not walk everything imported
    runtime.listening()  # the HTTP socket already queues connections
    await runtime.stopping.wait()
    http_server.should_exit = True
    await asyncio.gather(serving_http, grpc_server.stop(runtime.settings.drain_seconds))


if __name__ == "__main__":
    run_front_end(serve)
