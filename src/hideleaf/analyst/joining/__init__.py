"""Join the releases of owners who hold different columns of the same people."""
