"""An agent's topology as a picture: one outline, drawn as a tree, in Mermaid or in DOT."""
