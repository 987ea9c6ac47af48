"""The picture in the middle of the window: what is seen of an image, and what gestures cover."""
