"""A trained 3QUTM policy as a C++ header. The `.h` files here are its parts."""
