"""Yang et al., Local Label Descriptor for Example Based Semantic Image Labeling: presets `paper` and `greedy`."""
