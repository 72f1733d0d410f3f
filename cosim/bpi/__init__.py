"""Blind power identification: each core's power from temperatures and the total alone."""
