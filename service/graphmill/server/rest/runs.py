"""POST /v1/run, for the app and for the short path."""

import msgspec

from graphmill.program.json_form import program_from_json
from graphmill.runtime.catalog import Served
from graphmill.server.calls import Answer
from graphmill.server.management import Management
from graphmill.server.rest.bodies import parse
from graphmill.server.rest.inference import Framing, Reply, RunCall
from graphmill_client.wire.http_bodies import Buffer, RunRequest

_run_requests = msgspec.json.Decoder(RunRequest)


async def run_posted(management: Management, framing: Framing, body: Buffer) -> Reply:
    parsed = await parse(management.runtime, _run_requests, framing, body)

    def infer(model: Served) -> Answer[Reply]:
        answer: Answer[Reply] = Answer()
        call = RunCall(management.runtime, answer.settle, framing, body)
        call.parsed = parsed
        call.start(model)
        return answer

    return await management.run(bytes(parsed[0].program), program_from_json, infer)
