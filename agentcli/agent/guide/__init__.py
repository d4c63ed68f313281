"""Leading the weakest models through a turn. Code finds, plans and checks; the model writes."""
