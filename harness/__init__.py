"""Real modstream processes and their clients, for the tests and the benchmarks alike."""
