"""Finding objects: parting the pixels of counted classes as the taught objects are parted."""
