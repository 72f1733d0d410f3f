"""Programs as slices of work, and how they advance on a chip."""
