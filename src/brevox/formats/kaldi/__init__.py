"""Kaldi's files: data directories, archives, and the vectors and matrices inside them."""
