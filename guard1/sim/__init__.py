"""A sea with known truth, emulated devices and a virtual clock."""
