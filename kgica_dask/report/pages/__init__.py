"""One module for each analysis, whose `page(result)` says what its report holds."""
