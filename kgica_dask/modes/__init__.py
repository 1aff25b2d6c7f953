"""The stable modes of a matrix, with no known genes, and what each one means."""
