"""The `default` and `classic` engines: exemplars, a per-pixel classifier, and a convex objective over superpixels."""
