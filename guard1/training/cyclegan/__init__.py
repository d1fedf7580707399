"""`guard1 augment`: more images of rare taxa, from a CycleGAN."""
