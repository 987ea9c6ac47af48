"""Labelling without a window: images, engines, projects and formats."""
