"""What `classify` and `compare` share: reading ahead in batches, and showing the results."""
