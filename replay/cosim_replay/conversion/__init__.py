"""`cosim convert`: which reader and writer a pair of files needs. Start at `dispatch`."""
