"""What reading an MXNet file raises."""


class FileFault(ValueError):
    """A file is damaged, or holds something that cannot be honoured. The text does not name the file."""
