"""Files and outside programs, to and from the types of the model."""
