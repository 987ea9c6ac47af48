"""What is open and what the list shows. Nothing here imports a widget."""
