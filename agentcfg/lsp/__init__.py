"""The language server. It holds no rule of its own."""
