"""What a model is: its bundle, its spec and its network."""
