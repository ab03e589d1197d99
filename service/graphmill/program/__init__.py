"""Programs as plain data, their signatures, and the errors that every layer raises. No torch."""
