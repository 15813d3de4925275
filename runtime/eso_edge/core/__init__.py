"""The core: from samples to bouts. Nothing here does I/O or reads a clock.

How a window becomes a probability. `stream.Stream` is the way in.

    blocks of any size, rate and format
      |  intake.py     mixes them to mono, and gathers whole seconds
      |    dead.py       marks the seconds that hold no live signal
      |    offset.py     removes a DC offset that lies far above the signal
      |    resampler.py  brings the seconds to the model's rate
      v
    a ring buffer of the latest seconds (ring.py)
      |  windows.py    starts a window at every second
      |    eso_features.py       for a model from an ESO run, or
      |    row_mean_features.py  for a model from `train`:
      |                frames -> power spectra (fft.py) -> mel rows (mel.py) -> logarithm -> scaling
      v
    an image of the genes' rows, for each window
      |  skipping.py   has the back end run the CNN: on every window, or only where a bout can be;
      |                a window that holds a dead second gets 0
      v
    a probability for each window
      |  bouts.py      joins runs of windows above the threshold
      v
    bouts

Windows overlap, and each is cut into overlapping frames. With windows of 4 s:

    second      0       1       2       3       4       5
                |-------|-------|-------|-------|-------|
    window 0    [===============================)
    window 1            [===============================)
    its frames        [---)                           [---)      one every `hop` samples,
                        [---)   . . .               [---)        each `n_fft` samples long

Everything after the intake works on whole seconds, which is why the split into blocks cannot change
an answer. Seconds go through in batches, to spread Python's cost for each call, and buffers are made
once, so that memory does not depend on the length of the audio.
"""
