"""`eso-edge replay`: find the bouts and calls in an archive of recordings.

`run` takes the user's `request` through four steps. After the first, a few files at a time pass through
all of them, in order, so memory does not grow with the audio.

    find     the files, one for each recording      -> `RecordingHeader`, in `recording`
    plan     join gapless files, and cut pieces     -> tasks for the workers
    score    each window's probability              -> `ScoredRecording`, in `recording`
             (with `workers`, `checkpoint`, `pipes`)
             `bouts` applies the rules to those     -> `RecordingResult`
    write    tables, `clips`, the `activity_plot` and the `data_folder`

With `--from-scores`, `saved_scores` gives the `ScoredRecording`s, and nothing is planned or decoded.
"""
