# A recorder's config. Only model, data_dir and source are needed; take the # off any other line
# to use it. Paths are relative to this file. docs/recorder.md explains every key.

model: ../build/models/eso
data_dir: ../build/recorder
source:
  device: USB Audio # Part of a name that `eso-edge doctor` lists.

# Two other sources, for an RTSP stream and for PipeWire:
# source: {command: "ffmpeg -v error -i rtsp://camera/stream -ac 1 -ar 48000 -f s16le -", rate: 48000}
# source: {command: "parec --format=s16le --channels=1 --rate=48000 --latency-msec=250", rate: 48000}

#recorder: ridge-3 # The host name by default.
#device_config: pi4
#footprint_interval_s: 600

#timezone: Asia/Shanghai
#location: {latitude: 19.1, longitude: 109.1}
#schedule:
#  windows:
#    - {start: sunrise-30m, end: sunrise+4h}
#    - {start: "17:00", end: "19:30"}
#  duty: {listen_s: 240, every_s: 300}

#clips:
#  before_s: 3
#  after_s: 3
#  longest_s: 300
#  budget_mb: 4000
#  keep_free_mb: 200
#  keep_best: 5
#  format: flac

#background: {record_s: 60, every_s: 3600, budget_mb: 4000}

#serve:
#  host: 0.0.0.0
#  port: 8080
#  password_file: page-password.txt

#send:
#  heartbeat_s: 3600
#  mqtt: {host: mqtt.example.org, username: ridge-3, password_file: mqtt-password.txt}
#  webhook: {url: "https://example.org/bouts", token_file: webhook-token.txt}
