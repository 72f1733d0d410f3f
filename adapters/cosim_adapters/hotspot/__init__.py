"""HotSpot's files: floorplans, layers, options, traces and node temperatures."""
