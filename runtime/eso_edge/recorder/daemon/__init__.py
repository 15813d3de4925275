"""The `listen` process: its main loop, and what it records.

    capture.Source --events--> BoutRecorder --> a Stream for each model --> bouts --> Store
                                   |--> ClipCutter                                    ^
                                   |--> EffortLog ------------------------------------'
                                   '--> Condition --> `status` and the log

`loop.py` drives them all from one thread. `capture/source.py` has the source's states.
"""
