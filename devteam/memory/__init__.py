"""What roles remember: a stream of records and retrieval from it."""
