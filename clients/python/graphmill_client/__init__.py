"""The client side of graphmill. It installs alone, without torch."""

__version__ = "0.1.0"
