"""Readers, identifiers, stores and provenance."""
