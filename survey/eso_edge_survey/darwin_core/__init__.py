"""The Darwin Core archive: a zip of sampling events, confirmed occurrences and metadata, as GBIF takes it."""
