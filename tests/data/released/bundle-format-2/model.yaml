format_version: 2
kind: eso
label: whistler
rules:
  threshold: 0.8
  min_windows: 1
features:
  rate_hz: 3200
  window_s: 2
  n_fft: 160
  hop: 80
  n_mels: 72
  f_min_hz: 38
  f_max_hz: 7520
  genes:
  - position: 23
    height: 8
  stacked: false
  lowpass_ratio: null
  scaled_by: row_means
  resampler: short
parameters: 8514
flops: 361472
checksums:
  features: f1d6cbe6
  weights: fbb68f5e55d4f45b
  onnx: 4fa25359
  tflite: e203f13c
training:
  seed: 0
  held_out_by: file
  trained_on:
    sites: 1
    recordings: 6
    duration_s: 360
    calls: 24
  validated_on:
    sites: 1
    recordings: 2
    duration_s: 120
    calls: 8
  validation:
    auc: 1.0
    average_precision: 1.0
    chance_average_precision: 0.125
    f1: 1.0
    calls_found: 8
    false_alarms: 0
