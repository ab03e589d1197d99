"""Written by proto/generate.py. Do not edit."""

from google.protobuf import descriptor_pool

# tritonclient and the kserve SDK put their own `inference.*` messages in the default pool, where ours would clash.
POOL = descriptor_pool.DescriptorPool()
