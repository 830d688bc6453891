"""The review console: a queue of doubtful verdicts, and the decisions that people make."""
