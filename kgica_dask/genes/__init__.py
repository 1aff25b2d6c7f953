"""Names: identifiers, maps, lists and sets."""
