"""Rebuild the shipped networks. This is no part of the wheel."""
