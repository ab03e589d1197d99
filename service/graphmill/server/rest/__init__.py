"""The handlers over HTTP."""
