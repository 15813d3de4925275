"""Find recordings, read what their headers and names say, and decode them."""
