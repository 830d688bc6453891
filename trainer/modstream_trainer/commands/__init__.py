"""One module per command of `modstream-train`."""
