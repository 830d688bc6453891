"""The HTTP service: a synchronous check before publishing, and a page to try it."""
