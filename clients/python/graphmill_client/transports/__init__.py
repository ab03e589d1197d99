"""How calls reach a server: each protocol once, over a blocking or an asyncio connection."""

from graphmill_client.transports.base import Transport


def connect(address: str, *, blocking: bool) -> Transport:
    """Only the protocol that is used is imported, since each takes a while."""
    if "://" in address and not address.startswith(("grpc://", "grpcs://")):
        from graphmill_client.transports.rest import RestTransport

        return RestTransport(address, blocking)
    from graphmill_client.transports.grpc import GrpcTransport

    return GrpcTransport(address, blocking)
