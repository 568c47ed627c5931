"""JSON Schemas generated from the models, and checking data against them."""
