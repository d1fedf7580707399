"""Genetic programming: sections 2.4.3 and 3.3 of the GUARD1 paper."""
