"""The ops of Paddle's two graph formats: ProgramDesc's have named slots, and PIR's go by position."""

from graphmill.ops.registry import Dialect

paddle = Dialect("paddle", shares_offsets=True)
pir = Dialect("pd_op", shares_offsets=True)
