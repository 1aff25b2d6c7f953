"""What kernels share: compilation, vectors, random streams and p-values."""
