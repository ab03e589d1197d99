"""What travels between a client and the server: messages, and tensors to and from bytes."""
