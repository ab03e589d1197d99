"""The op registry, and one package of ops per dialect."""
