"""The kinds of experiment: what each trains, and what its report says."""
