"""Which scores a cohort gets, and the one function that works them out."""
