"""The `listen` process: its main loop, and what it records.

    LiveSource ----events-----> BoutRecorder --> a Stream for each model --> bouts --> Store
                                   |--> ClipCutter                                    ^
                                   |--> EffortLog ------------------------------------'
                                   '--> Condition --> `status` and the log

`loop.py` drives them all from one thread. `capture/source.py` has the source's states.

When a microphone is pulled, the source gives a `Gap`. `BoutRecorder` then scores the audio that is left,
closes the open bout and its clip, and starts a span of effort with the gap's cause. `Condition` logs that
cause, `status` fails, and the loop commits. The source tries again until it can give `Started`, which
ends that span. Windows then start afresh, so none spans the gap.
"""
