"""MXNet's ops."""
