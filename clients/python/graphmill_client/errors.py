"""What a call to the server raises."""


class ClientError(Exception):
    """Its text is a message in the user's terms."""


class Unreachable(ClientError):
    """No graphmill server answered."""


class Refused(ClientError):
    """The server answered with an error."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message, status)  # both, so that it can cross between processes
        self.message, self.status = message, status

    def __str__(self) -> str:
        return self.message
