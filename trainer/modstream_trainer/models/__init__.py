"""The models that training starts from and produces."""
