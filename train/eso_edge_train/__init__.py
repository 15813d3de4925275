"""From annotated recordings to bundles. This is the one package that uses torch."""
