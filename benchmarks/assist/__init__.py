"""How much each helper saves a simulated user."""
