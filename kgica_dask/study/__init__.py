"""One study before any gene list is seen: its profiles, decompositions and affinity."""
