"""The config file, the schedule and the systemd unit."""

import os
import subprocess
from datetime import date, datetime, timedelta, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

import astral.sun
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eso_edge.errors import EsoEdgeError
from eso_edge.recorder.config.file import load_config
from eso_edge.recorder.config.schedule import (
    DailyWindow,
    DutyCycle,
    Location,
    ScheduleConfig,
    TimeOfDay,
    Timetable,
)
from eso_edge.sun import sun_utc
from tests.recorder.rig import needs_daemon, program

LEAST = 'model: models/eso\ndata_dir: data\nsource: {device: "USB Audio"}\n'
HAINAN, TROMSO = Location(19.1, 109.1), Location(69.6, 18.9)


def timetable(start, end, location=HAINAN, zone="Asia/Shanghai", duty=None):
    window = DailyWindow(TimeOfDay.from_text(start), TimeOfDay.from_text(end))
    return Timetable(ScheduleConfig((window,), duty), location, ZoneInfo(zone))


def hours(table, day):
    return [round((window.end_utc - window.start_utc) / 3600, 1) for window in table.windows_on(day)]


def test_the_least_config_has_paths_relative_to_itself(tmp_path):
    (tmp_path / "a.yaml").write_text(LEAST)
    config = load_config(tmp_path / "a.yaml")
    assert (config.model[0].path, config.data_dir) == (tmp_path / "models/eso", tmp_path / "data")
    assert not config.send.destinations
    assert config.timetable().at(0)[0]


def test_the_example_loads_also_with_every_option_switched_on(tmp_path):
    example = Path(__file__).parents[2] / "examples" / "recorder.yaml"
    assert load_config(example).source.device
    lines = [
        line[1:] if (line[:1] == "#" and line[1:2] != " ") or line[:3] == "#  " else line
        for line in example.read_text().splitlines()
    ]
    (tmp_path / "all.yaml").write_text("\n".join(lines))
    assert load_config(tmp_path / "all.yaml").send.destinations == ("mqtt", "webhook")


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("clip: {}", "clip: no such key; did you mean clips?"),
        ("clips: {budget: 5}", "clips.budget: no such key; did you mean budget_mb?"),
        ("clips: {before_s: -1}", "clips.before_s: is -1, but must be from 0 to 60"),
        ("clips:\n\tbefore_s: 1", "indented with a tab"),
        ("clips:\xa0\n  before_s: 1", "no-break spaces"),
        ("backend: onx", "did you mean onnx?"),
        ("timezone: Asia/Shangai", "did you mean Asia/Shanghai?"),
        ("schedule: {windows: {start: sunrize, end: 9:00}}", "did you mean sunrise?"),
        ("schedule: {windows: {start: 25:00, end: 9:00}}", "must be a time such as"),
        ("schedule: {windows: {start: sunrise-30, end: 9:00}}", "must be a time such as"),
        ("schedule: {windows: {start: sunrise, end: 9:00}}", "location: is missing"),
        ("schedule: {duty: {listen_s: 60, every_s: 60}}", "less than every_s"),
        ("send: {mqtt: {host: 'mqtt://a'}}", "bare name"),
        ("send: {webhook: {url: 'a.example/secret'}}", "must be an http"),
        ("clips: {budget_mb: 4.000}", "clips.budget_mb: 4.000 could be a decimal or thousands; write 4000"),
        ("clips: {budget_mb: 16.384}", "write 16384"),
        ("background: {record_s: 1, every_s: 2.000}", "write 2000"),
    ],
)
def test_a_wrong_key_or_value_is_named(tmp_path, cli, more, message):
    (tmp_path / "a.yaml").write_text(LEAST + more, encoding="utf-8")
    outcome = cli("status", tmp_path / "a.yaml")
    assert (outcome.status, outcome.err.count("\n")) == (1, 1)
    assert "a.yaml" in outcome.err
    assert message in outcome.err
    assert "secret" not in outcome.err


@pytest.mark.parametrize(
    "more",
    [
        'send: {webhook: "https://a.example/hunter2"}',
        "send: {webhook: {https://a.example/hunter2}}",
        "send: {webhook: [https://a.example/hunter2]}",
        "send: {webhook: {url: 'https://a.example', timeout_s: 5 token:hunter2}}",
        "send: {mqtt: me:hunter2@broker}",
        "serve: {password:hunter2}",
        "serve: {password=hunter2}",
        "serve: {pasword:hunter2}",
        "serve: {password hunter2}",
        "serve: {password: a,hunter2}",
        "serve:\n  password:hunter2",
        "serve:\n  port: 80\n  password:hunter2",
        "serve:\n  port: 80\n    password:hunter2",
        "serve: {password: *hunter2}",
        "serve: {password: !hunter2!x y}",
        "serve:\n  password: !hunter2",
        "serve:\n  password: !hunter2 x",
        "serve:\n  password: &hunter2",
        "serve:\n  password: #hunter2",
        "serve: {password: [hunter2]}",
        "serve: {password: {hunter2}}",
        "serve: {password:hunter2, password:hunter2}",
    ],
)
def test_an_error_never_prints_a_secret(tmp_path, cli, more):
    (tmp_path / "a.yaml").write_text(LEAST + more, encoding="utf-8")
    outcome = cli("status", tmp_path / "a.yaml")
    assert outcome.status == 1
    assert "a.yaml" in outcome.err
    assert "hunter2" not in outcome.err + outcome.out
    with pytest.raises(EsoEdgeError):
        load_config(tmp_path / "a.yaml")


@pytest.mark.parametrize("source", ["{}", "{device: a, command: [b], rate: 8000}", "{command: [b]}"])
def test_a_source_is_a_device_or_a_command_with_a_rate(tmp_path, cli, source):
    (tmp_path / "a.yaml").write_text(LEAST.replace('{device: "USB Audio"}', source))
    assert "source: " in cli("status", tmp_path / "a.yaml").err


@given(st.floats(-60, 60), st.floats(-179, 179), st.dates(date(2020, 1, 1), date(2050, 1, 1)))
def test_the_sun_is_within_a_minute_of_astral(latitude, longitude, day):
    solar_zone = timezone(timedelta(minutes=round(longitude * 4)))
    for event in ("sunrise", "sunset"):
        expected = getattr(astral.sun, event)(astral.Observer(latitude, longitude), day, solar_zone)
        assert sun_utc(event, day, latitude, longitude) == pytest.approx(expected.timestamp(), abs=60)


def test_windows_run_overnight_and_follow_summer_time():
    night = timetable("22:00", "06:00", zone="Europe/Oslo")
    assert [hours(night, date(2026, 3, day)) for day in (27, 28)] == [[8], [7]]
    for clock, is_open in [(21.9, False), (22, True), (24, True), (29.9, True), (30, False)]:
        moment = datetime(2026, 1, 5, tzinfo=ZoneInfo("Europe/Oslo")) + timedelta(hours=clock)
        assert night.at(moment.timestamp())[0] == is_open


def test_windows_lie_around_the_sun():
    assert hours(timetable("sunrise-30m", "Sunrise + 2h30m"), date(2026, 3, 1)) == [3]
    assert hours(timetable("sunset", "sunrise"), date(2026, 3, 20)) == [11.9]
    assert hours(timetable("07:30", "sunrise"), date(2026, 6, 20)) == []


@pytest.mark.parametrize(
    ("start", "end", "location", "zone", "expected_hours"),
    [
        ("sunrise-1h", "00:00", HAINAN, "Asia/Shanghai", 18.2),
        ("sunrise-1h", "02:00", HAINAN, "Asia/Shanghai", 20.2),
        ("sunrise", "04:30", HAINAN, "Asia/Shanghai", 21.7),
        ("sunrise-1h", "02:00", TROMSO, "Europe/Oslo", 21.3),
        ("sunset", "15:00", HAINAN, "Asia/Shanghai", 20.1),
        ("10:00", "sunrise", HAINAN, "Asia/Shanghai", 20.8),
        ("sunrise", "07:00", HAINAN, "Asia/Shanghai", 0.2),
    ],
)
def test_a_window_between_the_sun_and_the_clock_runs_to_its_end(start, end, location, zone, expected_hours):
    assert hours(timetable(start, end, location, zone), date(2026, 3, 20)) == [expected_hours]


def test_a_window_that_is_empty_for_a_season_opens_after_it():
    midsummer = datetime(2026, 6, 21, tzinfo=timezone.utc).timestamp()
    is_open, until_utc = timetable("07:00", "sunrise").at(midsummer)
    assert not is_open
    assert datetime.fromtimestamp(until_utc, timezone.utc).month == 11


def test_a_polar_day_has_no_night_and_a_polar_night_no_day():
    night, day = (
        timetable(*ends, TROMSO, "Europe/Oslo") for ends in [("sunset", "sunrise"), ("sunrise", "sunset")]
    )
    assert (sum(hours(night, date(2026, 6, 21))), hours(day, date(2026, 6, 21))) == (0, [24])
    assert (hours(night, date(2026, 12, 21)), hours(day, date(2026, 12, 21))) == ([24], [])


def test_beside_the_date_line_sunrise_is_on_the_civil_day():
    (window,) = timetable("sunrise", "09:00", Location(-13.8, -171.8), "Pacific/Apia").windows_on(
        date(2026, 3, 1)
    )
    assert f"{datetime.fromtimestamp(window.start_utc, ZoneInfo('Pacific/Apia')):%d %H}" == "01 06"


@given(st.integers(0, 2 * 10**9), st.floats(0, 0.999))
def test_the_answer_holds_for_as_long_as_it_says(utc, share):
    def fresh():
        return timetable("sunset-1h", "02:00", duty=DutyCycle(60, 420))

    is_open, until = fresh().at(utc)
    assert until > utc
    assert fresh().at(utc + share * (until - utc))[0] == is_open
    assert not is_open or utc % 420 < 60


@needs_daemon
@pytest.mark.parametrize("options", [(), ("--serve",)])
def test_systemd_accepts_the_unit(tmp_path, cli, options):
    config = tmp_path / "100% of $HOME" / "a.yaml"
    (config.parent / "data").mkdir(parents=True)
    config.write_text(LEAST)
    unit = cli("service", config, *options).out
    assert options or {"Type=notify", "WatchdogSec=60", "RestrictAddressFamilies=AF_UNIX"} < set(unit.split())
    assert {"Restart=always", "ProtectSystem=strict"} < set(unit.split())
    assert '100%% of $$HOME/a.yaml"' in unit
    (tmp_path / "eso-edge.service").write_text(unit)
    verify = [program("systemd-analyze"), "verify", tmp_path / "eso-edge.service"]
    verdict = subprocess.run(verify, capture_output=True, text=True)
    assert verdict.returncode == 0, verdict.stderr
    assert "eso-edge.service" not in verdict.stderr
    newer_than_systemd_237 = (
        "@system-service",
        "Type=exec",
        "ProtectKernelLogs",
        "ProtectHostname",
        "SUIDSGID",
    )
    assert not [word for word in newer_than_systemd_237 if word in unit]


@needs_daemon
def test_the_unit_lets_a_source_find_the_users_sound_server(rig, cli):
    outcome = cli(
        "service", rig.configure(source={"command": "parec --raw", "rate": 48_000}).config, "--user", "root"
    )
    assert "Environment=XDG_RUNTIME_DIR=/run/user/0" in outcome.out.splitlines()
    assert "loginctl enable-linger root" in outcome.err


@needs_daemon
@pytest.mark.skipif(not os.path.ismount("/dev/shm"), reason="it needs a folder that is a mount point")
def test_the_unit_keeps_trying_for_a_data_disk_that_is_late(rig, cli):
    lines = cli("service", rig.configure(data_dir="/dev/shm/data").config).out.splitlines()
    assert {"Wants=dev-shm.mount", "After=dev-shm.mount"} < set(lines)
    assert [line for line in lines if line.endswith("mountpoint -q /dev/shm")]
    assert not [line for line in lines if line.startswith("Requires")]
