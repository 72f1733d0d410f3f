"""Logs of temperature and total power, and the models that are identified from them."""
