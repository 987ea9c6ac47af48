"""The `default` and `classic` presets: exemplars, a learned per-pixel term, and the convex objective over segments."""
