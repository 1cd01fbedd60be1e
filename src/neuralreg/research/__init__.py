"""What made the shipped weights and the papers' tables. No registration imports it."""
