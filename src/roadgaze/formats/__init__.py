"""One module per file format. Nothing outside this package knows how a file is laid out."""
