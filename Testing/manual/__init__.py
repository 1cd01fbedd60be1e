"""Tools that keep the manual true."""
