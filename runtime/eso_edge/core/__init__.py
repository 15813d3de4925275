"""The core: from samples to bouts and calls. Nothing here does I/O or reads a clock.

`stream.py` is the way in. First, how a model that scores whole windows gives a probability:

    blocks of any size, rate and format
      |  intake.py     mixes them to mono, and gathers whole seconds
      |    dead.py       marks the seconds that hold no live signal
      |    offset.py     removes a DC offset that lies far above the signal
      |    resampler.py  brings the seconds to the model's rate
      v
    a ring buffer of the latest seconds (ring.py)
      |  windows.py    starts a window at every second
      |    eso_features.py       for a model from an ESO run, or
      |    row_mean_features.py  for a trained model of format 2:
      |                frames -> power spectra (spectra.py, fft.py) -> mel rows (mel.py) -> logarithm
      |                -> scaling: to 0-1 by the window's range (ESO), or less each row's mean (format 2)
      v
    an image of the genes' rows, for each window
      |  skipping.py   has the back end run the CNN: on every window, or only where a bout can be;
      |                a window that holds a dead second gets 0
      v
    a probability for each window: the CNN's output for "present", after its softmax
      |  bouts.py      joins runs of windows above the threshold
      v
    bouts

A streaming model, which `train` makes, has the same intake and bouts, and another way between them:

    whole seconds at the model's rate
      |  steps.py      frames -> mel rows -> logarithm -> less the level around them (running_level.py)
      v                -> the network, which keeps a memory from one batch to the next
    a score for each label at each step, several times a second
      |  second_opinion.py   if asked, has a teacher check the candidates
      +--> calls.py    joins runs of steps into calls
      v
    a probability for each window: that of its highest step

A *gene* is ESO's word for a band of neighbouring mel rows. The CNN sees only those rows.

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

Two shortcuts save time, and can be passed over at a first reading: `narrowing.py` lowers the rate before
the FFT, and `eso_features.py` copies the frames that windows share. `polyphase.py`, `kaiser_fast.py` and
`lowpass.py` hold the filters.
"""
