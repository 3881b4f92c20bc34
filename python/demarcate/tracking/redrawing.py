"""From ellipses back to labels."""

from demarcate.splitting.regions import completed as connect_claims

__all__ = ["connect_claims"]
