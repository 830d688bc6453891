"""From trained weights to what Triton and the CPU run."""
