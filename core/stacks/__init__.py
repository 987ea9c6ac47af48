"""Label propagation between the planes of a volume or the frames of a film. docs/stacks.md gives the method."""
