"""The decoder: a small convolutional network on the image and its frozen tokens, mixed in with the instant learner."""
