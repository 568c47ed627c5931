"""Where agents live, and the ledger that remembers who put them there."""
