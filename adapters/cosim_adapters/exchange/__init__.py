"""Traces and floorplans in the forms that other tools exchange, for `cosim convert`."""
