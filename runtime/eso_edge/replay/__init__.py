"""`eso-edge replay`: find the bouts in an archive of recordings.

The archive flows through these modules, a few files at a time and in order:

    inputs     the names of the recordings, each once
    headers    what each one's header and name say
    series     files that continue one another, linked into one recording
    plan       that audio, cut into pieces of about ten minutes
    archive    the pieces' scores, from `workers` or the `checkpoint`, handed back to their files
    results    each file's bouts and effort
    report     the tables, clips and messages

With `--from-scores`, `saved_scores` takes the place of `series`, `plan` and `archive`.
"""
