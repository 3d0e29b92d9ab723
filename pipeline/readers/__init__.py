"""Users' files, turned into what the library takes."""
