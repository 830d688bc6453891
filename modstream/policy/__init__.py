"""What to do with a score: thresholds, word lists, and the file that sets them."""

from modstream.policy.live import LivePolicy
from modstream.policy.loading import PolicyError, load_policy
from modstream.policy.policy import Policy

__all__ = ["LivePolicy", "Policy", "PolicyError", "load_policy"]
