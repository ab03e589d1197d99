"""What text pipelines export: regular expressions, n-gram counts and hashes."""
