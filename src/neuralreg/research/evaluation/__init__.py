"""The papers' tables, made again from the public data sets as they are distributed."""
