"""Learning recognisers from labelled images, and measuring them."""
