"""`Labeler`, which stands between images of any size and depth and the engines."""
