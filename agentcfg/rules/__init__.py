"""Contract rules, lints and policies. A rule names a key path and knows nothing of files."""
