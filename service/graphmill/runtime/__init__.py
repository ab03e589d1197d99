"""The server's processes and the messages between them. Only `worker`, `lanes` and `builder` import torch."""
