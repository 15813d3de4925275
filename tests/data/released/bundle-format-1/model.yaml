format_version: 1
kind: eso
label: whistler
rules:
  threshold: 0.8
  min_windows: 3
features:
  rate_hz: 16000
  window_s: 2
  n_fft: 1024
  hop: 256
  n_mels: 128
  f_min_hz: 0.0
  f_max_hz: 5000.0
  genes:
  - position: 30
    height: 9
  - position: 55
    height: 7
  stacked: false
  lowpass_ratio: null
  scaled_by: spectrogram
  resampler: kaiser_fast
parameters: 16522
flops: 564288
checksums:
  features: a994ca06
  weights: 359339d533c3973c
  onnx: 1992c66c
  tflite: 9980bc98
