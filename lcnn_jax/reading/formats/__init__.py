"""One module per file format. Each returns a `Stream` and imports its library only when used."""
