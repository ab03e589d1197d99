"""The server's processes and the messages between them. Only workers and builders import torch."""
