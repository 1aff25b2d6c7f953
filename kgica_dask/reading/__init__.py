"""Files to tables. All guessing about files lives here."""
