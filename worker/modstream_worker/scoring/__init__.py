"""Where a worker's scores come from: Triton, its guard, and Redis."""
