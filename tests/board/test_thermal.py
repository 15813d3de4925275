import pytest

from eso_edge.board.thermal import Throttling, temperature_c, throttling

LOW_VOLTAGE = ("under-voltage", "throttled")


def test_a_machine_without_sensors_is_unknown_not_healthy(sysfs):
    assert (temperature_c(), throttling()) == (None, None)


def test_temperature_is_that_of_the_hottest_real_sensor(sysfs):
    zones = {"CPU-therm": 41_500, "GPU-therm": 39_000, "PMIC-Die": 100_000, "cv0": -256_000, "cv1": ""}
    for number, (kind, reading) in enumerate(zones.items()):
        sysfs(f"class/thermal/thermal_zone{number}", type=kind, temp=reading)
    assert temperature_c() == 41.5


@pytest.mark.parametrize(
    ("bits", "now", "since_boot"),
    [("0x0", (), ()), ("0x50000", (), LOW_VOLTAGE), ("0x50005", LOW_VOLTAGE, LOW_VOLTAGE)],
)
def test_vcgencmd_tells_the_present_from_the_past(shared, sysfs, tool, bits, now, since_boot):
    tool("vcgencmd", f"cat {shared}/formats/power/get_throttled_{bits}.txt")
    assert throttling() == Throttling(now, since_boot)


def test_the_firmware_file_is_hexadecimal(sysfs):
    sysfs("devices/platform/soc/soc:firmware", get_throttled="50005")
    assert throttling() == Throttling(LOW_VOLTAGE, LOW_VOLTAGE)


def test_a_capped_frequency_is_throttling_and_a_turning_fan_is_not(sysfs):
    sysfs("class/thermal/cooling_device0", type="pwm-fan", cur_state=2)
    sysfs("class/thermal/cooling_device1", type="cpufreq-cpu0", cur_state=0)
    assert throttling().now == ()
    sysfs("class/thermal/cooling_device1", cur_state=3)
    assert throttling().now == ("frequency capped",)


def test_a_brief_under_voltage_between_two_readings_is_seen_once(sysfs, tool):
    sysfs("devices/platform/soc/soc:firmware", get_throttled="0")
    tool("vcgencmd", "echo throttled=0x0")
    before = throttling()
    tool("vcgencmd", "echo throttled=0x50000")
    after = throttling()
    assert after.causes_since(before) == after.causes_since(None) == LOW_VOLTAGE
    assert throttling().causes_since(after) == ()
