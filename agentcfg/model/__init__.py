"""The one definition of every document: fields, normalization, wire form and inheritance."""
