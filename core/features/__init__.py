"""Image features: a backbone's grid of tokens, and a per-pixel filter bank."""
