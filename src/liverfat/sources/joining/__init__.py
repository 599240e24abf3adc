"""From several tables to one row a participant, through scratch space."""
