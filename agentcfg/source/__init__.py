"""Files to data, and key paths back to positions."""
