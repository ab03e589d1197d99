"""The ops of our own programs. Other dialects borrow their arithmetic."""
