"""What writes source files."""
