"""The panels beside the canvas, and the drawers under it."""
