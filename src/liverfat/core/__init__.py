"""What every layer shares: variables, participants as arrays, settings and errors."""
