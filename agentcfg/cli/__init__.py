"""One thin module a command, loaded only when called."""
