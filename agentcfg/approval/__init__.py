"""Approval requests and the channels that answer them."""
