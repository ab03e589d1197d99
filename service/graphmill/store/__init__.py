"""All lasting state: rows in SQL, and uploaded files in an object store. No torch."""
