"""What may run unasked, what asks, and what never runs."""
