"""The path from an input record to an acknowledged verdict or dead letter."""
