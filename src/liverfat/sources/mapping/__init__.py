"""From a file's columns to liverfat's variables."""
