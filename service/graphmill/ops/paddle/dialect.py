"""The ops of Paddle's two graph formats: ProgramDesc's have named slots, and PIR's go by position.

Both count versions as Paddle does: 2.6.2 is 2_006_002. A PIR file tells only its minor release, such as 3_003_000.
"""

from graphmill.ops.registry import Dialect

paddle = Dialect("paddle", shares_offsets=True)
pir = Dialect("pd_op", shares_offsets=True)
